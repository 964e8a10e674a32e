"""Blocks that leave something behind, and one that shows whatever is left."""

W = "torch.ones(2, requires_grad=True)"
MODULE = "count = 0"
# Its graph has the state that it finds in the name of its output.
WITNESS = """
import builtins, decimal, linecache, logging, math, numpy, os, random, sys, threading, warnings, zlib
import csv, mine, time
mine.count += 1
x = torch.randn(1, 2, 4, 4, requires_grad=True)
y = nn.functional.scaled_dot_product_attention(x, x, x).sin() @ nn.Linear(4, 4)(x)
state = [
    mine.count, "left" in dir(), hasattr(math, "left"), hasattr(builtins, "_"), hasattr(nn.Module, "left"),
    os.environ.get("LEFT"), "nowhere" in sys.path, os.path.basename(os.getcwd()), "colorsys" in sys.modules,
    random.random(), numpy.random.rand(), numpy.geterr(), decimal.getcontext().prec, len(warnings.filters),
    logging.root.level, sys.getrecursionlimit(), threading.active_count(), torch.distributed.is_initialized(),
    str(y), y.dtype, y.device, torch.is_anomaly_enabled(), torch.are_deterministic_algorithms_enabled(),
    torch.backends.mkldnn.enabled, torch.get_float32_matmul_precision(), hasattr(torch.ops.left, "op"),
    torch.__future__.get_swap_module_params_on_conversion(), sys.float_info.min / 2,
    torch.sparse.check_sparse_tensor_invariants.is_enabled(), csv.field_size_limit(), time.localtime(0),
    sys.get_int_max_str_digits(), getattr(torch._C, "_jit_set_fusion_strategy", len)([("STATIC", 2)]),
]
{f"state {zlib.crc32(repr(state).encode())}": y}
"""
PUT_BACK = {
    "names": "import builtins, math\nleft = math.left = builtins._ = nn.Module.left = 1",
    "own module": "import mine\nmine.count = 5",
    "standard module": "import colorsys",
    "surroundings": "import os, sys\nos.environ['LEFT'] = '1'\nsys.path.append('nowhere')\nos.chdir('/')",
    "python's settings": "import decimal, logging, numpy, warnings\ndecimal.getcontext().prec = 3\n"
    "logging.root.setLevel(1)\nnumpy.seterr(all='raise')\nwarnings.simplefilter('error')",
    "grad mode": "torch.set_grad_enabled(False)\ntorch.set_anomaly_enabled(True)",
    "dtype": "torch.set_default_dtype(torch.float64)\ntorch.set_printoptions(precision=1)",
    "device": "torch.set_default_device('cpu')\ntorch.set_flush_denormal(True)",
    "autocast": "torch.autocast('cpu').__enter__()",
    "backends": "torch.backends.cuda.enable_flash_sdp(False)\ntorch.backends.mkldnn.enabled = False\n"
    "torch.__future__.set_swap_module_params_on_conversion(True)",
    "native switches": "import csv, os, sys, time\ntorch.sparse.check_sparse_tensor_invariants.enable()\n"
    "csv.field_size_limit(5)\nsys.set_int_max_str_digits(999)\nos.environ['TZ'] = 'AAA+7'\ntime.tzset()\n"
    "getattr(torch._C, '_jit_set_fusion_strategy', len)([('DYNAMIC', 1)])",
    "hook": "nn.modules.module.register_module_forward_hook(lambda module, x, y: y.exp())",
    "generator": "def f():\n    with torch.no_grad():\n        yield\ng = f()\nnext(g)",
}
# With an import statement, the block would run after the witness.
OURS = "import sys\nsys.modules['gradviz_core.recording.observers.{}']"
RETIRING = {
    "patch": "torch.Tensor.sin = torch.Tensor.cos\nnn.Linear.forward = lambda self, x: x",
    "patch of our module": f"{OURS.format('forward_calls')}._writes = None",
    "patch of our class": f"{OURS.format('timeline')}.Timeline.at = lambda self, fn: None",
    "thread": "import threading, time\nthreading.Thread(target=time.sleep, args=[999], daemon=True).start()",
    "process group": "torch.distributed.init_process_group('gloo', store=torch.distributed.HashStore(), "
    "rank=0, world_size=1)",
    "operator": "torch.library.define('left::op', '(Tensor x) -> Tensor')",
    "saved tensor hooks": "torch.autograd.graph.saved_tensors_hooks(abs, abs).__enter__()",
    "precision": "torch.set_float32_matmul_precision('medium')",
    "resource limit": "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (99, 99))",
    "recursion limit": "import sys\nsys.setrecursionlimit(5000)",
}


def cache_of(root):
    return {path.name: path.read_bytes() for path in root.glob(".gradviz_cache/runs/*")}
