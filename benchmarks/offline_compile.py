"""Compile a walk for a card that is not there, to see what it needs."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from trainables.kernels import tiles


def compiled(direction, hidden, tile, capability, width=32, projected=False):
    walk, constants = tiles.kernel(direction, hidden, tile)
    constants |= {"D": width, "H": hidden} | ({"SAVE": True, "PROJECTED": projected} if direction == "forward" else {})
    types = {"S": "*fp32", "days": "i32", "scored": "i32", "batch": "i32"} | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*fp16") for name in walk.arg_names}
    aligned = {
        (index,): [["tt.divisibility", 16]]
        for index, (name, kind) in enumerate(signature.items())
        if kind.startswith("*") or name == "batch"
    }
    source = ASTSource(walk, signature, constants, aligned)
    return triton.compile(source, GPUTarget("cuda", capability, 32), {"num_warps": tile.warps})
