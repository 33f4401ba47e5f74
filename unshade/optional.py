"""The one library that is installed only on the platforms for which it has a wheel."""

from importlib.util import find_spec

from unshade.errors import RecipeError
from unshade.settings.base import Method
from unshade.settings.guo import PairedRegions


def is_installed(method: Method) -> bool:
    return not isinstance(method, PairedRegions) or find_spec("maxflow") is not None


def check_installed(method: Method) -> None:
    if not is_installed(method):
        raise RecipeError(
            "the preset guo and its detector paired-regions need PyMaxflow, which has no wheel for Linux on Arm or "
            "Python 3.14: install a C++ compiler and run `pip install pymaxflow`, or use another preset"
        )
