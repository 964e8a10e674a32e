"""The version of the code that makes a cache entry. With another version, every context runs again."""

from ..hashing import hash_own_code

# These are all that a worker imports, and the cache's rules for what a run used. Options and the reading of
# blocks are not among them, since what they decide is in the address.
RECORDING_CODE = (
    *("cache", "execution", "processes", "recording", "torchviz"),
    *("blocks/kinds", "blocks/magics", "blocks/syntax", "picture/maths", "picture/text"),
    *(
        "graph/model",
        "graph/op_names",
        "graph/packed",
        "graph/products",
        "graph/quotes",
        "graph/secrets",
        "graph/serialize",
    ),
    *("distributions", "errors", "hashing", "machine", "textfile"),
)


def recording_version() -> str:
    return hash_own_code(RECORDING_CODE)
