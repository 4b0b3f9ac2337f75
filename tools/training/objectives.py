"""For each network: the random changes that a batch goes through, and the loss on it."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from kioskd.features.code import CHANNELS, COLUMNS, GAMMA
from kioskd.vision.networks import CELL, CLOSE_UP_SIDE
from tools.training import scenery
from tools.training.samples import CLOSE_UP, LEAST_SEEN


def uniform(like: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """One value for each picture of a batch."""
    return low + (high - low) * torch.rand(len(like), channels, 1, 1, device=like.device)


def chance(like: Tensor, probability: float) -> Tensor:
    return uniform(like, 0, 1) < probability


def retouch(pictures: Tensor) -> Tensor:
    """Other white balance, saturation, tone curve, exposure and noise. Channels first in, last out."""
    x = pictures / 255
    coloured = (x[:, :1] - x[:, 2:]).abs().mean((1, 2, 3), keepdim=True) > 1e-3
    x = x * torch.where(coloured | chance(x, 0.1), uniform(x, -0.22, 0.22, 3).exp(), 1)
    shares = uniform(x, 0.05, 1, 3)
    grey = (x * shares).sum(1, keepdim=True) / shares.sum(1, keepdim=True)
    x = (grey + (x - grey) * uniform(x, 0.5, 1.3) * chance(x, 0.78)).clamp(0, 1)
    x = x ** uniform(x, -0.55, 0.55).exp() * uniform(x, -0.5, 0.25).exp()
    x = (x + (x - x.mean((1, 2, 3), keepdim=True)) * uniform(x, -0.55, 0.6) * chance(x, 0.4)).clamp(0, 1)
    x = x + torch.randn_like(x[:, :1]) * uniform(x, 0, 0.14) ** 2
    return (x.clamp(0, 1) * 255).round().permute(0, 2, 3, 1)


def finder_loss(network: nn.Module, pictures: Tensor, eyes: Tensor) -> Tensor:
    x, y, radius, seen = eyes[..., None, None].unbind(2)
    pixels = retouch(pictures.permute(0, 3, 1, 2).float())
    height, width = pixels.shape[1:3]
    # Frames of other shapes are padded with black.
    edge = torch.where(chance(pixels, 0.4), uniform(pixels, 0.7, 1) * height, height)
    pixels = pixels * (torch.arange(height, device=x.device)[:, None, None] < edge)
    output = network(pixels).float()

    across = (torch.arange(width // CELL, device=x.device) + 0.5) * CELL - 0.5
    down = (torch.arange(height // CELL, device=x.device)[:, None] + 0.5) * CELL - 0.5
    radius = radius.clamp(min=1)
    dx, dy = (x - across).expand(-1, -1, len(down), -1), (y - down).expand(-1, -1, -1, len(across))
    distance = torch.maximum(dx.abs(), dy.abs())
    reach = (0.25 * radius).clamp(min=CELL * 0.55)
    present = (seen > LEAST_SEEN) & (y < edge)
    positive = (distance < reach) & present
    unsure = ((distance < reach + 0.3 * radius + 3) & (seen > 0.02)).any(1) & ~positive.any(1)
    weights = positive / positive.sum((2, 3), keepdim=True).clamp(min=1)

    logits = output[:, 0]
    hits = (functional.softplus(-logits) * weights.sum(1)).sum()
    false_alarms = (functional.softplus(logits) * logits.sigmoid() * ~(unsure | positive.any(1))).sum()
    wanted = torch.stack([dx / radius, dy / radius, radius.log().expand_as(dx)], 2)
    errors = ((output[:, None, 1:] - wanted).abs().sum(2) * weights).sum()
    return (hits + 0.5 * false_alarms + 2 * errors) / len(pictures)


def outline(disc: Tensor) -> Tensor:
    """The centre of a disc's map and its extent in four directions, from its moments as `vision.segment` takes them."""
    steps = torch.arange(CLOSE_UP_SIDE, device=disc.device) - (CLOSE_UP_SIDE - 1) / 2
    x, y = steps, steps[:, None]
    share = disc / (disc.sum((-1, -2), keepdim=True) + 1)
    cx, cy, xx, yy, xy = ((share * term).sum((-1, -2)) for term in (x, y, x * x, y * y, x * y))
    xx, yy, xy = xx - cx * cx, yy - cy * cy, xy - cx * cy
    extents = torch.stack([xx, yy, (xx + yy) / 2 + xy, (xx + yy) / 2 - xy], -1).clamp(min=0.1).sqrt()
    return torch.cat([torch.stack([cx, cy], -1), extents], -1)


def tracer_loss(network: nn.Module, pictures: Tensor, maps: Tensor) -> Tensor:
    both = torch.cat([pictures, maps], -1).permute(0, 3, 1, 2).float()
    with torch.autocast(both.device.type, enabled=False):
        slack = uniform(both, 0.3, 1)
        zoom = (slack * uniform(both, -0.2, 0.26)).exp() * CLOSE_UP_SIDE / CLOSE_UP
        turn = uniform(both, -0.15, 0.15) + uniform(both, -math.pi, math.pi) * chance(both, 0.03)
        flip = 1 - 2 * chance(both, 0.5).float()
        shift_x, shift_y = (slack * uniform(both, -0.16, 0.16) for _ in range(2))
        steps = (torch.arange(CLOSE_UP_SIDE, device=both.device) * 2 + 1) / CLOSE_UP_SIDE - 1
        x, y = steps * flip * zoom * uniform(both, 0.96, 1.04), steps[:, None] * zoom
        grid = torch.stack([x * turn.cos() - y * turn.sin() + shift_x, x * turn.sin() + y * turn.cos() + shift_y], -1)
        both = functional.grid_sample(both, grid[:, 0], padding_mode="reflection", align_corners=False)
    # Beyond the frame's edge a close-up is black. The discs go on there; nothing is visible.
    inside = torch.ones_like(both[:, :1], dtype=torch.bool)
    cropped = chance(both, 0.4)
    for side in (steps, -steps, steps[:, None], -steps[:, None]):
        inside = inside & ((side < uniform(both, 0.35, 1.3)) | ~cropped)
    pixels = retouch(both[:, :3]) * inside.permute(0, 2, 3, 1)
    wanted = torch.cat([both[:, 3:5], both[:, 5:] * inside], 1) / 255
    logits = network(pixels).float()
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").mean((0, 2, 3))
    has_eye = (wanted[:, :1].mean((2, 3))[..., None] - 0.35).abs() < 0.25
    misfit = functional.smooth_l1_loss(
        outline(logits[:, :2].sigmoid()), outline(wanted[:, :2]), beta=0.2, reduction="none"
    )
    return errors[0] + 2 * errors[1] + 0.5 * errors[2] + 1.5 * errors[3] + 0.05 * (misfit.clamp(max=4) * has_eye).mean()


def mirrored_light(scenes: Tensor, radii: Tensor, sharpness: Tensor) -> Tensor:
    """Each scene as it lies on a sheet, as (door, day, grey and blue, rows, columns). `radii` are the sheets' own."""
    down, across = (each(scenery.SIDE, device=scenes.device) for each in (torch.fft.fftfreq, torch.fft.rfftfreq))
    # No finer than the camera's pixels or the sheet's cells allow.
    sigma = (
        torch.hypot(uniform(radii, 0.2, 0.9) / sharpness, uniform(radii, 0.004, 0.009)) * scenery.SIDE / scenery.SPAN
    )
    softening = (-2 * (math.pi * sigma) ** 2 * (down[:, None] ** 2 + across**2)).exp()
    scenes = torch.fft.irfft2(torch.fft.rfft2(scenes[:, None].float()) * softening).clamp(min=0)
    angle = torch.arange(COLUMNS, device=scenes.device) * (2 * math.pi / COLUMNS) + uniform(radii, 0, 2 * math.pi)
    # On the second day the scene lies as before, or the head has swayed, or the gaze has moved.
    sway = uniform(radii, 0, 0.3) ** 3 + chance(radii, 0.25) * 0.2
    offsets = torch.randn(2, len(radii), 2, 1, 1, device=scenes.device) * sway
    reach = radii * uniform(radii, 0.6, 1.1) * 2 / scenery.SPAN
    grid = torch.stack([reach * angle.cos() + offsets[0], reach * angle.sin() + offsets[1]], -1)
    light = functional.grid_sample(scenes, grid.flatten(1, 2), padding_mode="reflection", align_corners=False)
    light = light[:, 0].unflatten(1, (2, -1))
    # Sky is bluer than leaves, and lamps are redder than both.
    hue = uniform(radii, -0.5, 0.6).exp() * (light + 0.1) ** uniform(radii, -0.3, 0.3)
    return torch.stack([light, light * hue], 2)


def deformed(sheets: Tensor) -> Tensor:
    """Each sample turns and may be mirrored. Each sheet's tissue shifts a little, as when the pupil changes size."""
    doors, flat = sheets[:, 0, 0], sheets.flatten(0, 2)
    flat = torch.cat([flat[..., -8:], flat, flat[..., :8]], -1)
    rows, width = flat.shape[-2:]
    shifts = torch.randn(len(flat), 2, 3, 12, device=flat.device) * uniform(flat, 0, 0.7) * chance(flat, 0.6)
    shifts = functional.interpolate(shifts, (rows, COLUMNS), mode="bicubic")
    flip, turn = (
        each[:, 0].repeat_interleave(4, 0) for each in (1 - 2 * chance(doors, 0.5), uniform(doors, -4, 4).floor())
    )
    x = (torch.arange(COLUMNS, device=flat.device) - (COLUMNS - 1) / 2) * flip + turn + 0.7 * shifts[:, 0]
    y = torch.arange(rows, device=flat.device)[:, None] - (rows - 1) / 2 + shifts[:, 1]
    moved = functional.grid_sample(flat, torch.stack([x / width, y / rows], -1) * 2, "bicubic", "border", False)
    return torch.cat([moved[:, :3].clamp(0, 255).view(*sheets.shape[:3], 3, rows, COLUMNS), sheets[:, :, :, 3:]], 3)


def at_one_door(sheets: Tensor, sizes: Tensor, scenes: Tensor) -> tuple[Tensor, Tensor]:
    """Lays one scene on all four sheets of each sample. It adds to the light, or takes from it as dirt does.

    With the inputs comes the scene's share of the pattern in each part of them.
    """
    sheets = deformed(sheets.float().permute(0, 1, 2, 5, 3, 4))
    levels, mask, radii = sheets[:, :, :, :2] / 255, sheets[:, :, :, 2:3], sheets[:, :, :, 3:]
    # Random values are drawn like this tensor, which has an axis for the doors and one for the days.
    some = radii[:, :, 0, 0] / 255

    def wide(values: Tensor) -> Tensor:
        """From a value for each door, or for each of its days."""
        return values[..., None, None]

    # Lenses and cameras soften or sharpen.
    flat = levels.flatten(0, 2)
    steps = [flat.diff(2, 2, flat[:, :, :1], flat[:, :, -1:]), flat.diff(2, 3, flat[..., -1:], flat[..., :1])]
    amount = wide(uniform(some, -0.1, 0.8) * chance(some, 0.6))
    curve = (steps[0] + steps[1] * uniform(some, 0.1, 0.8).repeat_interleave(4, 0)).view_as(levels)
    light = (levels - amount * curve).clamp(1e-3, 1) ** GAMMA
    coloured = (levels[:, :, :, :1] != levels[:, :, :, 1:]).flatten(1).any(1)[:, None, None, None, None, None]

    scene = mirrored_light(scenes, some.mean(1, keepdim=True).expand_as(some), sizes[:, None, None, None])[:, :, None]
    scene = torch.where(coloured, scene, scene[:, :, :, :1])
    strength = uniform(some, math.log(0.04), math.log(0.9)).exp() * chance(some, 0.65)
    strength = wide(strength * (uniform(some, 0, 1, 2) > 0.15) * uniform(some, 0.8, 1.2, 2))
    own = (light[:, :, :, :1] * mask).sum((-1, -2), keepdim=True) / (mask.sum((-1, -2), keepdim=True) + 1)
    added = strength * scene
    clean, light = light, torch.where(wide(chance(some, 0.12)), light / (1 + added), light + own * added)
    # The tracer takes the brightest reflections for glints.
    mask = mask * (2 - added[:, :, :, :1] / wide(uniform(some, 0.3, 4))).clamp(0, 1)

    levels = 255 * light ** (wide(uniform(some, -0.2, 0.2)) + wide(uniform(some, -0.12, 0.12, 2))).exp().div(GAMMA)
    levels = levels + torch.randn_like(mask) * wide(uniform(some, 0, 1, 2)) ** 3
    pixels = torch.cat([levels.clamp(0, 255), mask, radii], 3)
    shares = scene_shares(*(each.flatten(0, 2)[:, :1] for each in (clean, light, mask)))
    return pixels.flatten(0, 2).permute(0, 2, 3, 1), shares


def scene_shares(clean: Tensor, light: Tensor, mask: Tensor) -> Tensor:
    """Of the waves round the iris, in each cell of a template."""
    logs = functional.avg_pool2d(torch.cat([clean, light / clean], 1).log(), 2)
    shown = functional.avg_pool2d(mask, 2) > 250
    shown = shown & shown.roll(2, -1) & shown.roll(-2, -1)
    waves = (2 * logs - logs.roll(2, -1) - logs.roll(-2, -1)).abs() * shown
    tissue, laid = functional.avg_pool2d(waves, (4, 8)).square().unbind(1)
    return (laid / (laid + tissue + 1e-5)).repeat_interleave(2, -2).repeat_interleave(4, -1)


def coder_loss(network: nn.Module, sheets: Tensor, sizes: Tensor, scenes: Tensor) -> Tensor:
    """Raises the same iris's agreement, in standard deviations of strangers', and keeps down that of two people
    who share a door. The network may do that by its code, or by owning to a suspicion that counts against both.
    """
    with torch.no_grad(), torch.autocast(sheets.device.type, enabled=False):
        pixels, reflections = at_one_door(sheets, sizes, scenes.roll(1, 0))
    output = network(pixels)
    with torch.autocast(sheets.device.type, enabled=False):
        codes, (reflected, suspicions) = output[:, :CHANNELS].contiguous(), output[:, CHANNELS:].unbind(1)
        energies = codes.square().sum(1)

        def agreements(turn: int, blank: float) -> Tensor:
            """Of every code with every other."""
            variance = energies.flatten(1) @ energies.roll(turn, -1).flatten(1).T / CHANNELS
            return codes.flatten(1) @ codes.roll(turn, -1).flatten(1).T / (variance + blank).sqrt()

        # A turn of 34° or more makes a stranger of the same iris too.
        turned = [agreements(turn, 1e-4) for turn in (6, 9, 12, 15, 19, 24)]
        strangers = torch.cat([*turned, *(each.T for each in turned)], 1)
        upright, index = agreements(0, 0.1), torch.arange(len(codes), device=codes.device)
        elsewhere = index // 4 != index[:, None] // 4
        spread = (0.8 * strangers.square().mean(1) + 0.2 * (upright * elsewhere).square().mean(1) + 1e-3).sqrt()
        steady = (spread.log() - spread.log().mean()).square().mean()

        weights = energies.detach() / (energies.detach().sum((1, 2), keepdim=True) + 1e-3)
        suspicion = (functional.softplus(suspicions) * weights).sum((1, 2))
        deviates = upright / (spread * spread[:, None]).sqrt() - suspicion * suspicion[:, None]
        # The last bit of an index is the person, and the one before it the day.
        genuine, *neighbours = (deviates[index, index ^ other] for other in (2, 1, 3))
        misjudged = functional.binary_cross_entropy_with_logits(reflected, reflections, weights, reduction="sum")
        let_in = functional.softplus(torch.cat(neighbours) - 3, beta=1.2).mean()
        return 3 - ((genuine - 4) / 4).asinh().mean() + 2 * let_in + 0.3 * steady + 1.5 * misjudged / len(codes)
