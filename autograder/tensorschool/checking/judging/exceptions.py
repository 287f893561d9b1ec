"""Plain words for the exceptions that learners meet most."""

import re
import textwrap

from tensorschool.checking.model import Failure, Trial

STOPPED = "Stopped"  # the kind of a failure that is a limit or a crash, not an exception
NOT_SIMULATED = "NotSimulated"  # the kind of an error from a part of CUDA that is not simulated
RESTART = (
    "After such an error CUDA refuses all further work. In a notebook, restart the kernel and run "
    "the cells again, without the line that caused it."
)

_OUT_OF_GPU_MEMORY = r"CUDA out of memory|CUDA error: out of memory|_STATUS_ALLOC\w*_FAILED"
_MIXED_DEVICES = (
    r"same device|expected device \S+ but got|indices should be either on cpu"
    r"|Input type \(.*cuda|weight type \(.*cuda"
)
_TO_NUMPY = r"can't convert \S+ device type tensor to numpy"
_GENERATOR = r"device type for generator"
_DEVICE_RULES = (_MIXED_DEVICES, _TO_NUMPY, _GENERATOR)
_DEVICE_GAP = (
    # What CUDA says of an operation that only the CPU has.
    r"\"\w+\" not implemented for '|with arguments from the '\w*CUDA' backend"
    # What torch says when the simulated device passes a call on to a CUDA that is not there.
    r"|not compiled with CUDA|compiled without CUDA|requires CUDA support|dummy base class"
    r"|no attribute '_cuda_|Cannot initialize CUDA|Found no NVIDIA driver|No CUDA GPUs are"
    r"|not linked with support for cuda"
)

_MEANINGS = {
    _MIXED_DEVICES: "One operation met a tensor on the device and another on the CPU. A new "
    "tensor starts on the CPU unless it is told otherwise, and `.to()` returns the moved tensor.",
    _TO_NUMPY: "NumPy can read only the CPU's memory, and this tensor is on the device.",
    _GENERATOR: "A generator can only draw numbers on the device that it was made for.",
    r"device-side assert|illegal memory access": "On a GPU this usually means that an index or a "
    f"class label is out of range, perhaps on an earlier line. {RESTART}",
    _OUT_OF_GPU_MEMORY: "The GPU's memory is full. Use smaller tensors, or close other notebooks "
    "that use the GPU.",
    r"view size is not compatible": "This line calls `view`, or makes torch call it. A view never "
    "copies, and this tensor's elements do not lie in memory in the order that it needs.",
    r"shape '.*' is invalid for input of size": "A new shape must hold exactly as many elements "
    "as the old one.",
    r"must match the size of tensor": "These shapes do not "
    "broadcast. Lined up from the right, each pair of sizes must be equal or include a 1.",
    r"doesn't match the broadcast shape": "An in-place operation cannot grow its target.",
    r"expanded size of the tensor": "Only an axis of size 1 can be stretched to another size.",
    r"shapes cannot be multiplied|size mismatch, got|for first two dimensions of batch2": "In a "
    "matrix product, the last size of the left side must equal the first size of the right.",
    r"Dimension out of range": "The tensor has no axis with that number. Axes count from 0.",
    r"permute.*number of dim": "`permute` needs every axis named exactly once.",
    r"Sizes of tensors must match|stack expects each tensor|must have same number of dim": "Joined "
    "tensors must agree in every size but the one that grows; stacked ones in every size.",
    r"out of bounds|index out of range": "An index points past the end of its axis.",
    r"step must be greater than zero": "Unlike a list's, a tensor's slice cannot run backwards.",
    r"(Index tensor must|indices should) have the same number of dim": "Here the index needs as "
    "many axes as the tensor that it points into; it does not broadcast.",
    r"to be no larger than self|Size does not match at dimension": "Apart from the axis that it "
    "points along, an index may be no larger than the tensors that it reads and writes.",
    r"expected BoolTensor|boolean masks|to be a boolean tensor": "A mask must hold bools, as a "
    "comparison gives; zeros and ones will not do.",
    r"must be tuple of Tensors": "This takes all its tensors together, in one list or tuple.",
    r"transpose\(\) (received an invalid|takes 2|missing)": "`transpose` swaps exactly two axes, "
    "and takes their two numbers.",
    r"used as indices must be|Expected dtype int.* for index": "Indices must be whole numbers, and "
    "the tensor in their place holds something else.",
    r"Boolean value of Tensor with": "`if`, `and`, `or` and Python's `max` need a single truth "
    "value, and this tensor does not hold exactly one.",
    r"cannot be converted to Scalar|only one element tensors": "Only a tensor with one element "
    "can become a Python number.",
    r"same (dtype|scalar)|expected scalar type|can't be cast to|dtypes match|equal to src": "This "
    "operation does not convert between dtypes, and its tensors have different ones.",
    r"could not infer output dtype|Only Tensors of floating point": "This needs floats, and the "
    "tensor holds integers.",
    r"numpy\(\) on Tensor that requires grad": "NumPy knows nothing of gradients, so a tensor "
    "must leave the graph first.",
    r"leaf Variable that requires grad": "Autograd refuses to record an in-place change to a leaf.",
    r"modified by an inplace operation": "Backward needs a value that was overwritten in place.",
    r"through the graph a second time": "The first backward pass freed this graph.",
    r"does not require grad": "No graph leads to this tensor: nothing it came from was tracked, "
    "or the graph was cut on the way.",
    r"only for scalar outputs": "Backward from more than one number needs a weight for each.",
    r"more than one element of the written-to tensor": "In an expanded tensor many elements are "
    "one place in memory, so it cannot be written to.",
    r"before Module.__init__": "`nn.Module` must set itself up before it can be given layers.",
    r"torch.return_types": "Along an axis this returns a pair, values and indices, not a tensor.",
    r"'NoneType' object": "Something here is `None`: a function without `return`, or a `.grad` "
    "that no backward pass has filled.",
    r"invalid combination of arguments|unexpected keyword": "The function does not take these "
    "arguments. Compare their order, kinds and keywords with its documentation.",
    r"name '.*' is not defined": "Check the spelling, and that the cell which defines it has run.",
}


def meaning(failure: Failure) -> str:
    found = (text for pattern, text in _MEANINGS.items() if re.search(pattern, failure.message))
    return next(found, "")


def _first_line(failure: Failure) -> str:
    line = failure.message.partition("\n")[0].removesuffix(", but expected one of:")
    return textwrap.shorten(line, 300, placeholder=" …")


def report(failure: Failure | None) -> str:
    if failure is None:
        return "Your code raised no exception."
    if failure.kind in ("Wrong", STOPPED):
        return failure.message
    who = "Your code" if failure.line else "Using your answer"
    return f"{who} raised {failure.kind}: {_first_line(failure)}".removesuffix(": ")


def essence(failure: Failure | None) -> str:
    """What two exceptions share if they have one cause, also when they come from two devices."""
    if failure is None:
        return ""
    for pattern in _DEVICE_RULES:
        if re.search(pattern, failure.message):
            return pattern
    # Python names the function in some messages, and a known mistake has a name of its own.
    return failure.kind + re.sub(r"^[\w.<>]+\(\) (?=takes|missing)", "", _first_line(failure))


def is_excused(trial: Trial, failure: Failure | None) -> bool:
    """Whether the trial failed only because the device lacks something, and the CPU ran it too."""
    return trial.on_device and not trial.case.only_on and is_device_gap(failure)


def is_device_gap(failure: Failure | None) -> bool:
    """Whether the device lacks something: CUDA has no integer matmul, the simulator no streams."""
    if not (failure and (failure.kind == NOT_SIMULATED or re.search(_DEVICE_GAP, failure.message))):
        return False
    # An answer cannot declare its own gap.
    return not re.search(r"\b(raise|assert)\b", failure.line.text if failure.line else "")


def may_be_lack_of_gpu_memory(failure: Failure) -> bool:
    """cuBLAS and cuDNN may also report a full GPU as an error of their own."""
    return bool(re.search(rf"{_OUT_OF_GPU_MEMORY}|CU(BLAS|DNN|SOLVER)_STATUS_", failure.message))


def is_certain_on_cuda(failure: Failure) -> bool:
    """Whether a failure on the simulated device is one of CUDA's rules, or a driver's finding."""
    return failure.kind == "Wrong" or essence(failure) in _DEVICE_RULES
