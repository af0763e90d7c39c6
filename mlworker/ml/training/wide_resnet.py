"""WideResNet-28-2 (Zagoruyko and Komodakis, 2016), with the leaky activations that MixMatch gives it."""

from torch import Tensor, nn

WIDTHS = (32, 64, 128)
BLOCKS_PER_STAGE = 4


def _activation(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.LeakyReLU(0.1, inplace=True))


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.xavier_normal_(layer.weight)
    return layer


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activation = _activation(inputs)
        self.residual = nn.Sequential(
            _convolution(inputs, outputs, 3, stride), _activation(outputs), _convolution(outputs, outputs, 3)
        )
        self.projection = None if inputs == outputs else _convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        activated = self.activation(features)
        total: Tensor = self.residual(activated) + (self.projection(activated) if self.projection else features)
        return total


def wide_resnet() -> nn.Sequential:
    """Images [n, 3, h, w] to features [n, 128, h / 4, w / 4]."""
    channels = 16
    layers: list[nn.Module] = [_convolution(3, channels, 3)]
    for stage, width in enumerate(WIDTHS):
        for block in range(BLOCKS_PER_STAGE):
            layers.append(Block(channels, width, stride=2 if stage and not block else 1))
            channels = width
    return nn.Sequential(*layers, _activation(channels))
