"""Our CPU kernels in the place of PyTorch's, in any model."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from class_dist.modeling.products import linear
from class_dist.modeling.winograd import conv2d

_OURS: dict[Any, Callable[..., Any]] = {F.conv2d: conv2d, F.linear: linear}


class CPUKernels(TorchFunctionMode):
    """A context for a CPU, which leaves autocast alone. Results differ by rounding alone."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _OURS and not torch.is_autocast_enabled("cpu"):
            function = _OURS[function]
        return function(*args, **kwargs or {})
