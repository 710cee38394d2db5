"""Trains a small denoiser with PyTorch on FITS images, which arrive while the last step runs.

train.py FILE... [--hdu SCI] [--epochs 3] [--size 128]
"""

import argparse
import random

import torch

import headrace as hr

PATCHES = 16  # from each image
NOISE = 0.3  # added, as a share of the image's own standard deviation


def random_patch(plane: torch.Tensor, size: int) -> torch.Tensor:
    y, x = (random.randint(0, max(extent - size, 0)) for extent in plane.shape)
    return plane[y : y + size, x : x + size]


def patches_of(image: torch.Tensor, size: int) -> torch.Tensor:
    """Patches of any plane, scaled to a mean of 0 and a deviation of 1. Missing pixels are 0."""
    image = torch.atleast_2d(image).float()
    image = image - image.nanmean()
    image = (image / image.square().nanmean().sqrt()).nan_to_num(0, 0, 0)
    planes = image.reshape(-1, *image.shape[-2:])
    return torch.stack([random_patch(random.choice(planes), size) for _ in range(PATCHES)])[:, None]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--hdu", type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--size", type=int, default=128)
    args = parser.parse_args()

    random.seed(0)
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 16, 5, padding="same"),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, 1, 5, padding="same"),
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3)

    for epoch in range(args.epochs):
        random.shuffle(args.paths)
        total = torch.zeros((), device=device)
        for image in hr.iter_fits(args.paths, args.hdu, prefetch=2, device=device):
            clean = patches_of(torch.from_dlpack(image), args.size)  # from_dlpack makes no copy
            noisy = clean + NOISE * torch.randn_like(clean)
            loss = torch.nn.functional.mse_loss(model(noisy), clean)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach()
        print(f"epoch {epoch}: loss {total.item() / len(args.paths):.5f}")


if __name__ == "__main__":
    main()
