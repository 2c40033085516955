"""Adaptive Teacher's domain discriminator, which pushes the two domains' features together."""

import torch
from torch import nn
from torch.nn import functional as F

SOURCE, TARGET = 0, 1
DOMAIN_LOSSES = {SOURCE: "loss_D_img_s", TARGET: "loss_D_img_t"}


class Discriminator(nn.Module):
    """Tells the domain at every feature cell. Its layers have the names in that project's files."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        sizes = [channels, 256, 128, 128, 1]
        for index, name in enumerate(["conv1", "conv2", "conv3", "classifier"]):
            self.add_module(name, nn.Conv2d(sizes[index], sizes[index + 1], 3, padding=1))

    def forward(self, features: torch.Tensor, domain: int) -> dict[str, torch.Tensor]:
        """Its loss, whose gradient reaches `features` reversed."""
        x = 2 * features.detach() - features
        *hidden, classifier = self.children()
        for layer in hidden:
            x = F.leaky_relu(layer(x), 0.2)
        logits = classifier(x)
        loss = F.binary_cross_entropy_with_logits(logits, torch.full_like(logits, domain))
        return {DOMAIN_LOSSES[domain]: loss}
