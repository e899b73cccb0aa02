"""Runs SGLang's own server on a CPU-only PyTorch. A script for SGLang's interpreter, not a module.

SGLang imports GPU kernels and torchvision even where it never calls them. Each is given a hollow
module whose contents can be named, subclassed and passed around, but raise when called, so that
no number can come from a stand-in.
"""

import os
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.util import spec_from_loader

HOLLOW = ("sgl_kernel.", "torchvision.", "sglang.srt.multimodal.exact_gpu_image_preprocess.")


def hollow_member(owner, name):
    if name.startswith("__"):
        raise AttributeError(name)
    return Uncallable(f"{owner}.{name}", (), {})


class Uncallable(type):
    def __getattr__(cls, name):
        return hollow_member(cls.__name__, name)

    def __call__(cls, *_args, **_kwargs):
        raise NotImplementedError(f"{cls.__name__} does not exist on this CPU build")


class HollowImporter(MetaPathFinder, Loader):
    def find_spec(self, fullname, _path=None, _target=None):
        if f"{fullname}.".startswith(HOLLOW):
            return spec_from_loader(fullname, self, is_package=True)
        return None

    def exec_module(self, module):
        module.__getattr__ = lambda name: hollow_member(module.__name__, name)


def prepare():
    """SGLang spawns its workers, and each imports this file again, so each is prepared too."""
    sys.dont_write_bytecode = False  # cached bytecode halves the start
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(SGLANG_USE_CPU_ENGINE="1", OMP_NUM_THREADS="1")
    os.environ.setdefault("SGLANG_CACHE_DIR", f"{sys.prefix}/cache")

    from transformers import utils

    assert not utils.is_torchvision_available()  # asked now, so that the true answer is cached
    sys.meta_path.insert(0, HollowImporter())


prepare()
if __name__ == "__main__":
    from sglang.launch_server import load_plugins, prepare_server_args, run_server

    load_plugins()
    run_server(prepare_server_args(sys.argv[1:]))
