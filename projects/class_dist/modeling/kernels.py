"""Our CPU kernels in the place of PyTorch's, in any model."""

from collections.abc import Callable
from typing import Any

from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from class_dist.modeling.products import linear
from class_dist.modeling.winograd import conv2d

_OURS: dict[Any, Callable[..., Any]] = {F.conv2d: conv2d, F.linear: linear}


class CPUKernels(TorchFunctionMode):
    """A context for fp32 on a CPU. Results differ from PyTorch's own by rounding alone."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _OURS.get(function, function)(*args, **kwargs or {})
