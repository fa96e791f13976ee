"""dettrain's losses in PyTorch.

Labels keep their channel axis. Class indices are int64, with -1 for an ignored label.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from command import Layer

Loss = Callable[[Tensor, Tensor], Tensor]


def targets_of(outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """A target for each output, and where it counts."""
    if labels.is_floating_point():
        return labels, torch.ones_like(outputs)
    targets, classes = labels, outputs.shape[1]
    if labels.shape != outputs.shape:
        targets = functional.one_hot(labels[:, 0].clamp(min=0), classes).movedim(-1, 1)
    counted = (labels >= 0).expand_as(outputs).to(outputs.dtype)
    return targets * counted, counted


def softmax_xent(options: dict[str, str], _independent: bool) -> Loss:
    listed = [float(word) for word in options.get("class_weights", "").split(",") if word]
    smoothing = float(options.get("smoothing", 0))

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        weights = logits.new_tensor(listed) if listed else None
        targets = labels if labels.is_floating_point() else labels[:, 0]
        # PyTorch's own mean over pixels has no deterministic CUDA kernel.
        by_hand = logits.is_cuda and logits.dim() > 2 and not labels.is_floating_point()
        result = functional.cross_entropy(
            logits,
            targets,
            weights,
            ignore_index=-100 if labels.is_floating_point() else -1,
            reduction="none" if by_hand else "mean",
            label_smoothing=smoothing,
        )
        if not by_hand:
            return result
        counted = targets >= 0
        return result.sum() / (counted if weights is None else weights[targets] * counted).sum()

    return loss


def mean_of(pointwise: Callable[..., Tensor]) -> Loss:
    def loss(outputs: Tensor, labels: Tensor) -> Tensor:
        if labels.is_floating_point():
            return pointwise(outputs, labels)
        targets, counted = targets_of(outputs, labels)
        return (pointwise(outputs, targets, reduction="none") * counted).sum() / counted.sum()

    return loss


def dice_loss(options: dict[str, str], independent: bool) -> Loss:
    smooth = float(options.get("smooth", 1))

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        targets, counted = targets_of(logits, labels)
        shares = logits.sigmoid() if independent or logits.shape[1] == 1 else logits.softmax(1)
        overlap, total = (
            terms.reshape(*logits.shape[:2], -1).sum(2)
            for terms in (shares * targets, shares * counted + targets)
        )
        return 1 - ((2 * overlap + smooth) / (total + smooth)).mean()

    return loss


LOSSES: dict[str, Callable[[dict[str, str], bool], Loss]] = {
    "softmax_xent": softmax_xent,
    "sigmoid_xent": lambda *_: mean_of(functional.binary_cross_entropy_with_logits),
    "mse": lambda *_: mean_of(functional.mse_loss),
    "dice_loss": dice_loss,
}


def make_loss(layer: Layer, layers: list[Layer]) -> Loss:
    independent = any(other["op"] == "sigmoid_xent" for other in layers)
    loss = LOSSES[layer["op"]](layer["options"], independent)
    weight = float(layer["options"].get("weight", 1))
    return loss if weight == 1 else lambda outputs, labels: weight * loss(outputs, labels)
