"""The shipped networks. Each takes pixels from 0 to 255, channels last, and normalises them itself."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from kioskd.features.code import CHANNELS


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, gap: int = 1) -> nn.Sequential:
    # Even kernels for the strided layers keep every map centred on the picture.
    margin = (size - stride) // 2
    layer = nn.Conv2d(inputs, outputs, size, stride, (margin, margin * gap), (1, gap), bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def double(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="nearest")


def standardise(pixels: Tensor) -> Tensor:
    """A square root lifts the few grey levels between a dark iris and its pupil."""
    lifted = (pixels.float() + 2).sqrt()
    centred = lifted - lifted.flatten(1).mean(1)[:, None, None, None]
    spread = centred.abs().flatten(1).mean(1)[:, None, None, None]
    return (centred / (spread + 0.2)).permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, width: int, gap: int = 1) -> None:
        super().__init__()
        self.layer = conv(width, width, gap=gap)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layer(maps)


class Finder(nn.Module):
    """For each 8×8 cell of a frame: the logit of an iris centred there, its offset in radii, and its log radius."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(conv(3, 16, 4, 2), conv(16, 16, 4, 2), Residual(16), conv(16, 32, 4, 2), Residual(32))
        self.middle = nn.Sequential(conv(32, 48, 2, 2), Residual(48))
        self.coarse = nn.Sequential(conv(48, 48, 2, 2), Residual(48), Residual(48), Residual(48))
        self.to_fine = nn.Sequential(conv(48, 32), conv(32, 32, 1))
        self.head = nn.Sequential(conv(32, 32), conv(32, 32), nn.Conv2d(32, 4, 1))
        self.head[-1].bias.data[:] = torch.tensor([-4.0, 0, 0, 2.7])

    def forward(self, pixels: Tensor) -> Tensor:
        fine = self.fine(standardise(pixels))
        middle = self.middle(fine)
        return self.head(fine + double(self.to_fine(middle + double(self.coarse(middle)))))


class Tracer(nn.Module):
    """A U-Net from a close-up to the logits of four maps: iris disc, pupil disc, lid opening and visible iris."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(conv(3, 16, 4, 2), conv(16, 16)),
                nn.Sequential(conv(16, 32, 2, 2), Residual(32)),
                nn.Sequential(conv(32, 48, 2, 2), Residual(48), Residual(48)),
                nn.Sequential(conv(48, 64, 2, 2), *(Residual(64) for _ in range(4))),
            ]
        )
        self.narrow = nn.ModuleList([conv(64, 48, 1), conv(48, 32, 1), conv(32, 16, 1)])
        self.up = nn.ModuleList([nn.Sequential(Residual(48), Residual(48)), Residual(32), conv(16, 16)])
        self.head = nn.Sequential(nn.Conv2d(16, 16, 1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor) -> Tensor:
        maps, skips = standardise(pixels), []
        for layer in self.down:
            maps = layer(maps)
            skips.append(maps)
        for narrow, up, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            maps = up(double(narrow(maps)) + skip)
        return self.head(maps)


class Filters(nn.Module):
    """A convolution whose stride and gaps are chosen at each call. Its weights are a matrix, as Muon needs."""

    def __init__(self, inputs: int, outputs: int, size: tuple[int, int] = (3, 3), *, norm: bool = True) -> None:
        super().__init__()
        self.size, self.norm = size, nn.BatchNorm2d(outputs) if norm else nn.Identity()
        self.bias = None if norm else nn.Parameter(torch.zeros(outputs))
        self.weight = nn.Parameter(
            torch.randn(outputs, size[0] * size[1] * inputs) / (size[0] * size[1] * inputs) ** 0.5
        )

    def forward(self, maps: Tensor, stride: tuple[int, int] = (1, 1), gap: tuple[int, int] = (1, 1)) -> Tensor:
        margin = [(size - 1) // 2 * each for size, each in zip(self.size, gap, strict=True)]
        kernel = self.weight.unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(maps, kernel, self.bias, stride, margin, gap))


class Coder(nn.Module):
    """From a sheet to the iris code: for each cell a short vector, longer where it is more certain.

    Two more maps follow, before their last nonlinearity: the reflection and the suspicion of `IrisCode`.
    Fine filters see each place. A coarse context sees what kind of pattern lies there, and chooses among them.
    In training it answers for the cells that a template keeps, and afterwards for one more between each two columns.
    """

    WIDTH, CONTEXT = 32, 48

    def __init__(self) -> None:
        super().__init__()
        width, context = self.WIDTH, self.CONTEXT
        self.first = Filters(4, width, (4, 7), norm=False)
        self.second, self.third = Filters(width, width), Filters(width, width)
        self.local, self.wider = Filters(2 * width + 4, context, (1, 1)), Filters(context, context)
        self.overall, self.last = Filters(2 * context, context, (1, 1)), Filters(context, context)
        self.gates = nn.Conv2d(context, width, 1)
        self.head = nn.Conv2d(width, CHANNELS + 1, 1)
        self.verdicts = nn.Conv2d(context, 3, 1)
        self.verdicts.bias.data[:] = torch.tensor([1.0, -1.0, -1.0])

    def forward(self, pixels: Tensor) -> Tensor:
        phases = 1 if self.training else 2
        with torch.autocast(pixels.device.type, enabled=False):
            planes = pixels.permute(0, 3, 1, 2).contiguous().float()
            light, mask, radius = (planes[:, :2] + 8).log(), planes[:, 2:3] / 255, planes[:, 3:] / 255
            detail = light - self.nearby(light, mask)
            contrast = self.nearby(detail[:, :1].abs(), mask)
            grey, blue = ((detail / (contrast + 0.006) / 4).tanh() * mask * 4).split(1, 1)
            # The sheet is a ring, so its ends overlap by as far as the layers reach.
            maps = self.ring(torch.cat([grey, blue - grey, mask, radius], 1), 8)
        maps = maps.contiguous(memory_format=torch.channels_last)
        maps = self.second(self.first(maps, (2, 2)).relu_(), (2, 2 // phases)).relu_()
        maps, waves = (each[..., 2 * phases : -2 * phases] for each in (maps, self.third(maps, gap=(1, phases))))
        setting = torch.cat([(contrast + 0.006).log() + 3.5, planes[:, 2:] / 128 - 1, light[:, :1] - light[:, 1:]], 1)
        context = self.context(torch.cat([maps[..., ::phases], waves[..., ::phases].abs()], 1), setting)
        spread = nn.Upsample(scale_factor=(2, 2 * phases))
        gates = spread(2 * self.gates(context).sigmoid())
        trust, verdicts = spread(self.verdicts(context)).float().split([1, 2], 1)
        code, doubt = self.head(waves * gates).float().contiguous().split([CHANNELS, 1], 1)
        trust = (trust + doubt).sigmoid() * functional.avg_pool2d(mask, (2, 1), (4, 4 // phases))
        # What is the same all the way round is the same in everyone.
        code = code - (code * trust).sum(-1, keepdim=True) / (trust.sum(-1, keepdim=True) + 1e-3)
        return torch.cat([code * (trust / ((code * code).sum(1, keepdim=True) + 1).sqrt()), verdicts], 1)

    def context(self, energies: Tensor, setting: Tensor) -> Tensor:
        """What kind of pattern lies in each part of the ring, and in the whole of it."""
        maps = torch.cat([functional.avg_pool2d(energies, 2), functional.avg_pool2d(setting, 8)], 1)
        maps = self.local(maps).relu_()
        maps = maps + self.wider(self.ring(maps, 1))[..., 1:-1].relu_()
        whole = maps.mean((2, 3), keepdim=True).expand_as(maps)
        maps = self.overall(torch.cat([maps, whole], 1)).relu_()
        return maps + self.last(self.ring(maps, 2), gap=(1, 2))[..., 2:-2].relu_()

    @staticmethod
    def ring(maps: Tensor, margin: int) -> Tensor:
        return torch.cat([maps[..., -margin:], maps, maps[..., :margin]], -1)

    @classmethod
    def nearby(cls, values: Tensor, mask: Tensor) -> Tensor:
        """The mean of the unmasked values round each pixel."""
        sums = functional.avg_pool2d(torch.cat([values * (mask + 0.01), mask + 0.01], 1), 4)
        sums = functional.avg_pool2d(cls.ring(sums, 2), 3, 1, (1, 0))
        means = functional.interpolate(sums[:, :-1] / sums[:, -1:], scale_factor=4.0, mode="bilinear")
        return means[..., 4:-4]
