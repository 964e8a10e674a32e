"""IPython's magics and shell commands, as Python that does what they would do in Jupyter."""

import ast
import re
import shlex

from ..errors import GradvizError, Place

# These can't change what the code computes. What an install would add is the docs build's to have.
_HARMLESS = {
    *("aimport", "autoreload", "autosave", "colors", "conda", "config", "dirs", "hist", "history"),
    *("ls", "ll", "cat", "lsmagic", "magic", "mamba", "matplotlib", "pdb", "pdef", "pdoc", "pfile", "pinfo"),
    *("pinfo2", "pip", "precision", "psearch", "psource", "pwd", "pycat", "quickref", "reload_ext"),
    *("load_ext", "tensorboard", "uv", "watermark", "who", "who_ls", "whos", "xmode"),
}
_LAUNCHER = r"(?:sudo +)?(?:\S*python[\d.]* +-m +|\{sys\.executable\} +-m +|uv +)?"
_INSTALLS = rf"{_LAUNCHER}(?:pip[\d.]*|conda|mamba|apt|apt-get)"
_LOOKS = r"cat|date|df|du|echo|free|grep|head|ls|lscpu|nproc|nvcc|nvidia-smi|pwd|tail|tree|uname|wc|which"
_LOOKS += r"|cut|git (?:log|rev-parse|status)|sort|uniq|\S+ +(?:-V|--version)"
_HARMLESS_COMMAND = re.compile(rf"\s*(?:(?:{_INSTALLS})\b.*|(?:{_LOOKS})(?:\s[^>]*)?|#.*|)")
_SILENCED = re.compile(r"[12&]?> */dev/null|2>&1")
# After these cell magics, the rest of the cell is Python.
RUNNING_CELLS = {"autograd_graph", "capture", "prun", "time"}
# After these, it is only for show.
_SHOWN_CELLS = {"html", "javascript", "js", "latex", "markdown", "svg"}
_SHELL_CELLS = {"bash", "sh", "sx", "system", "!"}
_MAGIC = re.compile(r"^(?:%%?|!)[a-z]", re.MULTILINE)
BLOCK_CURE = "Write it in Python, or remove it."


def without_magics(text: str) -> str:
    """Give a block's code with Python in place of lines such as ``%matplotlib inline`` and ``%cd``.

    No line moves, and any other syntax error stays.
    """
    while _MAGIC.search(text):
        try:
            ast.parse(text, "<code>")
            break
        except SyntaxError as error:
            lines, index = text.split("\n"), (error.lineno or 1) - 1
            if index >= len(lines) or not _MAGIC.match(lines[index]):
                break
            lines[index] = python_for(lines[index], BLOCK_CURE)
            text = "\n".join(lines)
    return text


def python_for(line: str, cure: str) -> str:
    """Give the statement for a line that starts with "%" or "!", or nothing if it can be passed over."""
    if line.startswith("!"):
        if not _only_looks(line.lstrip("!")):
            raise _refusal(line, cure)
        return ""
    name, arguments = _parts(line)
    if name == "time" or (line.startswith("%prun ") and not arguments.startswith("-")):
        return arguments
    is_heading = line.startswith("%%") and name in RUNNING_CELLS
    if name in _HARMLESS or is_heading or (name == "env" and not re.search("[ =]", arguments)):
        return ""
    # IPython fills in $name and {expression}.
    if not re.search("[${]", arguments):
        if name in ("env", "set_env") and (setting := re.fullmatch(r"(\w+)\s*[= ]\s*(.*)", arguments)):
            return f'__import__("os").environ[{setting[1]!r}] = {setting[2]!r}'
        if name == "cd" and not (folder := re.sub(r"^-q\b", "", arguments).strip()).startswith("-"):
            is_quoted = folder.startswith(("'", '"'))
            folder = " ".join(shlex.split(folder)) if is_quoted else folder.replace("\\ ", " ")
            return f'__import__("os").chdir(__import__("os").path.expanduser({folder or "~"!r}))'
    raise _refusal(line, cure)


def raising(refusal: GradvizError) -> str:
    """Give a statement that raises the refusal, for a line that may never be reached."""
    return f'raise __import__("{GradvizError.__module__}", fromlist=["_"]).GradvizError({str(refusal)!r})'


def check_cell(text: str, cure: str, place: Place) -> None:
    """Refuse a cell in another language, unless it can be passed over."""
    first, _, rest = text.strip().partition("\n")
    name = _parts(first)[0]
    if name not in _SHOWN_CELLS and not (name in _SHELL_CELLS and _only_looks(rest)):
        raise GradvizError(str(_refusal(first, cure)), place)


def written_as(call: ast.expr) -> str:
    """Give the line that Jupyter has exported as this call on ``get_ipython()``, or nothing."""
    match call:
        case ast.Call(
            ast.Attribute(ast.Call(ast.Name("get_ipython")), "system"), [ast.Constant(str(command))]
        ):
            return f"!{command}"
        case ast.Call(
            ast.Attribute(ast.Call(ast.Name("get_ipython")), "run_line_magic"),
            [ast.Constant(str(name)), ast.Constant(str(arguments))],
        ):
            return f"%{name} {arguments}".strip()
    return ""


def _parts(line: str) -> tuple[str, str]:
    name, _, arguments = line.lstrip("%").partition(" ")
    return name.strip(), arguments.strip()


def _only_looks(script: str) -> bool:
    """Say whether each command of a shell script only prints or installs something."""
    script = _SILENCED.sub("", script.replace("\\\n", " ").removesuffix("\\"))
    script = re.sub(r"""'[^']*'|"[^"]*\"""", "text", script)
    return all(map(_HARMLESS_COMMAND.fullmatch, re.split(r"&&|\|\|?|[;\n]", script)))


def _refusal(line: str, cure: str) -> GradvizError:
    return GradvizError(f'"{line.strip()}" needs IPython, and leaving it out could change the result. {cure}')
