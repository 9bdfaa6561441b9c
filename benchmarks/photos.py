"""Benchmark photo models on TrashNet: python -m benchmarks.photos [--fine-tune] [--memory] [--paint] [--units]

Without a flag: the training time, then accuracy, set metrics and out-of-distribution rejection over five splits.
"""

import argparse
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.timing import print_table
from ecpc_core.assessment import Assessment
from ecpc_core.evidential.inference import compute_logits
from ecpc_core.models.splitting import split_stratified
from ecpc_core.photos import backbone
from ecpc_core.photos.dataset import load_dataset
from ecpc_core.photos.example import PHOTOS_PATH
from ecpc_core.photos.feature_extraction import extract_features
from ecpc_core.photos.ood_samples import SAMPLES, load_sample
from ecpc_core.photos.preprocessing import prepare_photo
from ecpc_core.photos.splitting import UnclearSplitError, split_photos
from ecpc_core.photos.training import fit_photo_head, train_on_features

ALPHA, SPLIT_COUNT = 0.05, 5
EXTRA_OOD_SAMPLES = ("coins", "gravel", "immunohistochemistry", "retina")
CROP_COUNT = 20
MAX_EPOCHS = 4
SIMULATION_COUNT = 50


def generate_ood_images():
    """Yield the scikit-image and scikit-learn samples, whole and as square crops of 40% to 100% of the shorter side."""
    from sklearn.datasets import load_sample_images

    generator = np.random.default_rng(0)
    for image in [*map(load_sample, (*SAMPLES, *EXTRA_OOD_SAMPLES)), *load_sample_images().images]:
        yield image
        for _ in range(CROP_COUNT):
            side = round(generator.uniform(0.4, 1) * min(image.shape[:2]))
            top, left = (generator.integers(length - side + 1) for length in image.shape[:2])
            yield image[top : top + side, left : left + side]


def benchmark_quality(features):
    rows, ood_inputs = {True: [], False: []}, None
    for seed in range(SPLIT_COUNT):
        trained = train_on_features(features, "trashnet", seed).predictor
        ood_inputs = trained.encoder(generate_ood_images()) if ood_inputs is None else ood_inputs
        for by_class in rows:
            model = trained.recalibrate(by_class=by_class)
            measurement = Assessment.of_predictor(model).measure(ALPHA)
            sizes = model.from_logits(compute_logits(model.network, ood_inputs)).sets(ALPHA).sum(axis=1)
            worst = min(entry.coverage for entry in measurement.by_class)
            rates = measurement.accuracy, measurement.coverage, worst, np.mean(sizes == 0), np.mean(sizes == 1)
            rows[by_class].append([measurement.mean_set_size, *rates])
    print(
        f"Mean of {SPLIT_COUNT} splits of {len(features.photos):,} photos at α = {ALPHA}; "
        f"{len(ood_inputs)} unrelated ones.\n"
    )
    names = {True: "Per class", False: "All together"}
    names[trained.spec.by_class] += " (the default here)"
    means = {names[by_class]: np.mean(metrics, axis=0) for by_class, metrics in rows.items()}
    print_table(
        ["Calibration", "Set size", "Accuracy", "Coverage", "Worst class", "Unrelated: empty", "Unrelated: one label"],
        [[name, f"{size:.3f}", *(f"{rate:.1%}" for rate in rates)] for name, (size, *rates) in means.items()],
    )


def measure_train_command(source):
    """Return wall seconds, CPU seconds and peak megabytes of ``ecpc train``, including start-up."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "ecpc_cli", "train", str(source), "--out", f"{directory}/model"]
        process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def benchmark_fine_tuning(dataset):
    """Fine-tune the whole backbone on the same training split until it matches the frozen model's test accuracy."""
    import timm
    import torch
    from safetensors.torch import load_file
    from torchvision.transforms import v2

    backbone.load_backbone()
    start = time.perf_counter(), time.process_time()
    features = extract_features(dataset)
    ecpc_accuracy = (
        Assessment.of_predictor(train_on_features(features, "trashnet", 0).predictor).measure(ALPHA).accuracy
    )
    rows = [["Frozen backbone and our head", *format_elapsed(start), f"{ecpc_accuracy:.1%}"]]

    start = time.perf_counter(), time.process_time()
    torch.manual_seed(0)
    network = timm.create_model(backbone.NAME)
    network.load_state_dict(load_file(backbone.fetch_weights()))
    network.reset_classifier(len(features.classes))
    network.to(memory_format=torch.channels_last)
    photos = torch.from_numpy(np.stack([prepare_photo(photo.load_image()) for photo in features.photos])).permute(
        0, 3, 1, 2
    )
    labels, (train, _, test) = (
        torch.from_numpy(features.labels),
        map(torch.from_numpy, split_stratified(features.labels, 0)),
    )
    config = network.pretrained_cfg
    prepare = v2.Compose([v2.ToDtype(torch.float32, scale=True), v2.Normalize(config["mean"], config["std"])])
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, MAX_EPOCHS * len(train.split(32)), pct_start=0.1)
    for epoch in range(1, MAX_EPOCHS + 1):
        for batch in train[torch.randperm(len(train))].split(32):
            optimizer.zero_grad()
            inputs = prepare(v2.RandomHorizontalFlip()(photos[batch]))
            torch.nn.functional.cross_entropy(network.train()(inputs), labels[batch]).backward()
            optimizer.step()
            scheduler.step()
        with torch.inference_mode():
            predictions = torch.cat([network.eval()(prepare(photos[batch])).argmax(dim=1) for batch in test.split(4)])
        accuracy = float((predictions == labels[test]).float().mean())
        rows.append([f"Fine-tuning, after epoch {epoch}", *format_elapsed(start), f"{accuracy:.1%}"])
        if accuracy >= ecpc_accuracy:
            break
    print_table(["Training, without start-up", "Seconds", "Processor seconds", "Accuracy"], rows)


def format_elapsed(start):
    return f"{time.perf_counter() - start[0]:.0f}", f"{time.process_time() - start[1]:.0f}"


def benchmark_memory(dataset):
    """Measure training on synthetic datasets. Each image tiles four photos of one class, which avoids duplicates."""
    tiles = np.stack([np.asarray(photo.load_image().convert("RGB").resize((128, 128))) for photo in dataset.photos])
    generator, rows = np.random.default_rng(0), []
    for count, size in ((120, (256, 256)), (120, (4032, 3024)), (25_000, (256, 256))):
        with tempfile.TemporaryDirectory() as directory:
            with zipfile.ZipFile(path := Path(directory, "mosaics.zip"), "w") as archive:
                for index in range(count):
                    label = index % len(dataset.classes)
                    quadrants = tiles[generator.choice(np.flatnonzero(dataset.labels == label), 4, replace=False)]
                    mosaic = Image.fromarray(np.hstack([np.vstack(quadrants[:2]), np.vstack(quadrants[2:])])).resize(
                        size
                    )
                    archive.writestr(f"{label}/{index}.jpg", encode_jpeg(mosaic))
            rows.append(
                [f"{count:,}", "{}x{}".format(*size), *(f"{value:.0f}" for value in measure_train_command(path))]
            )
    print_table(["Photos", "Pixels", "Seconds", "Processor seconds", "Peak MB"], rows)


def encode_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def benchmark_paint(dataset):
    from tests.support.browser import LAPTOP, launch_chromium, open_page, run_app, wait_until_idle

    def create_upload_action(size):
        images = [encode_jpeg(photo.load_image().convert("RGB").resize(size)) for photo in dataset.photos[:2]]
        files = [{"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": image} for image in images]
        return lambda step: page.get_by_test_id("photo-upload").set_input_files(files[step % 2])

    def measure_median_ms(event, action, selector='[data-testid="prediction-set"]'):
        action(1)  # warm-up
        wait_until_idle(page)
        page.evaluate("([shown, event]) => stopwatch.start(shown, [event])", [selector, event])
        for step in range(20):
            action(step)
            wait_until_idle(page)
            page.wait_for_timeout(50)
        return f"{statistics.median(page.evaluate('stopwatch.times')):.0f}"

    with run_app() as app, launch_chromium() as browser:
        page = open_page(browser.new_page(**LAPTOP), f"{app.url}/photos")
        page.evaluate(Path(__file__).with_name("stopwatch.js").read_text())
        tiles, image_selector = page.locator(".photo-choices .tile"), '[data-testid="photo"]'
        rows = [
            ["Choosing a test photo", measure_median_ms("click", lambda step: tiles.nth(step % 2).click())],
            ["A new photo of 640x480", measure_median_ms("change", create_upload_action((640, 480)), image_selector)],
            [
                "A new photo of 4032x3024",
                measure_median_ms("change", create_upload_action((4032, 3024)), image_selector),
            ],
            [
                "Turning it",
                measure_median_ms("keydown", lambda _: page.get_by_test_id("rotation-slider").press("ArrowRight")),
            ],
        ]
    print_table(["From input to paint", "Median ms"], rows)


def benchmark_units(_dataset):
    """Measure coverage on new scenes over simulated datasets, with the default split and with a random one."""
    from tests.support.photo_features import SIMULATIONS

    def measure_coverage(extracted, features, labels, seed, random_split):
        model = fit_photo_head(
            extracted, "simulation", seed, features[:0], split_photos(extracted, seed, ALPHA, random_split=random_split)
        )[0]
        sets = model.from_logits(compute_logits(model.network, features)).sets(ALPHA)
        return (
            sets[np.arange(len(labels)), labels].mean(),
            sets.sum(axis=1).mean(),
            model.spec.split_info.method != "random",
        )

    rows = []
    for kind, simulation in SIMULATIONS.items():
        default, random = [], []
        for seed in range(SIMULATION_COUNT):
            data = simulation.generate_dataset(seed)
            with suppress(UnclearSplitError):
                default.append(measure_coverage(*data, seed, random_split=False))
            random.append(measure_coverage(*data, seed, random_split=True)[0])
        coverage, size, _ = np.mean(default, axis=0)
        counts = sum(is_grouped for *_, is_grouped in default), SIMULATION_COUNT - len(default)
        rows.append([kind, *map(str, counts), f"{np.mean(random):.1%}", f"{coverage:.1%}", f"{size:.2f}"])
    print_table(["Photos", "Grouped", "Asked", "Coverage, random split", "Coverage", "Set size of 3"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fine-tune", action="store_true", help="compare with fine-tuning (a few minutes)")
    parser.add_argument("--memory", action="store_true", help="peak memory, up to 25,000 photos (a few minutes)")
    parser.add_argument("--paint", action="store_true", help="from input to paint in a browser")
    parser.add_argument("--units", action="store_true", help="coverage on simulated related photos (a few minutes)")
    arguments, dataset = parser.parse_args(), load_dataset(PHOTOS_PATH)
    backbone.fetch_weights()
    chosen = [
        part
        for part, is_enabled in zip(
            (benchmark_fine_tuning, benchmark_memory, benchmark_paint, benchmark_units),
            vars(arguments).values(),
            strict=True,
        )
        if is_enabled
    ]
    for part in chosen:
        part(dataset)
    if not chosen:
        cells = (f"{value:.1f}" for value in measure_train_command(PHOTOS_PATH))
        print_table(["Command", "Seconds", "Processor seconds", "Peak MB"], [["ecpc train trashnet.zip", *cells]])
        benchmark_quality(extract_features(dataset))


if __name__ == "__main__":
    main()
