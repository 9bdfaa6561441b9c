"""The figures of docs/texts.md: ``python -m benchmarks.texts [--fine-tune] [--paint] [--resnet]``."""

import argparse
import statistics
import time
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from benchmarks.timing import print_table
from ecpc_core import Assessment, train_embeddings
from ecpc_core.io.downloads import HubFile
from ecpc_core.texts import example
from ecpc_core.texts.encoder import ENGLISH, WIDTH, SentenceEncoder, load_encoder
from ecpc_core.texts.training import train_on_dataset, train_texts

ALPHA, SPLIT_COUNT = 0.05, 5
QUALITY_COLUMNS = ["Accuracy", "Coverage", "Set size", "Unrelated: empty", "Unrelated: one label"]
TORCH_WEIGHTS = HubFile(
    f"sentence-transformers/{ENGLISH.title}", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", "model.safetensors"
)
BUDGET_FACTOR, BATCH_SIZE, ENCODER_RATE, HEAD_RATE = 3, 32, 1e-4, 3e-3


def measure_quality(model, ood_prediction):
    measurement, ood_sizes = Assessment.of_predictor(model).measure(ALPHA), ood_prediction.sets(ALPHA).sum(axis=1)
    rates = [np.mean(ood_sizes == size) for size in (0, 1)]
    return [measurement.accuracy, measurement.coverage, measurement.mean_set_size, *rates]


def format_quality(results):
    means = np.mean(results, axis=0)
    return [f"{mean:.2f}" if index == 2 else f"{mean:.1%}" for index, mean in enumerate(means)]


def benchmark_quality():
    """Measure five splits of the whole dataset, and five random subsets of each smaller size."""
    dataset, embed, rows = example.load_example_dataset(), SentenceEncoder.embed, []
    embed_text = cache(lambda text: embed(load_encoder(ENGLISH), [text])[0][0])
    with patch.object(SentenceEncoder, "embed", lambda _, texts, *__: (np.array(list(map(embed_text, texts))), 0)):
        models = [train_on_dataset(dataset, ENGLISH, example.NAME, seed).predictor for seed in range(SPLIT_COUNT)]
        rows.append(["All", *format_quality([measure_quality(model, model.predict_ood()) for model in models])])
        for class_count, class_size in ((77, 30), (10, 100), (10, 30)):
            results = []
            for seed in range(SPLIT_COUNT):
                rng = np.random.default_rng(seed)
                classes = rng.choice(len(dataset.classes), class_count, replace=False)
                members = (rng.permutation(np.flatnonzero(dataset.labels == label))[:class_size] for label in classes)
                chosen = np.concatenate(list(members))
                model = train_texts([dataset.texts[row] for row in chosen], dataset.labels[chosen], seed=seed)
                results.append(measure_quality(model, model.predict_ood()))
            rows.append([f"{class_count} classes of {class_size}", *format_quality(results)])
    print_table(["Banking77", *QUALITY_COLUMNS], rows)


class TrainableEncoder(nn.Module):
    """The English encoder as a torch module, with a linear classifier on its mean-pooled output."""

    def __init__(self, class_count):
        super().__init__()
        state = load_file(TORCH_WEIGHTS.download(ENGLISH.title, ""))
        self.words = nn.Embedding.from_pretrained(state["embeddings.word_embeddings.weight"])  # frozen, for speed
        offsets = state["embeddings.position_embeddings.weight"] + state["embeddings.token_type_embeddings.weight"][0]
        self.offsets, self.norm = nn.Parameter(offsets), nn.LayerNorm(WIDTH, 1e-12)
        self.norm.load_state_dict({kind: state[f"embeddings.LayerNorm.{kind}"] for kind in ("weight", "bias")})
        self.layers = nn.ModuleList(self._load_layer(state, f"encoder.layer.{index}") for index in range(6))
        self.classifier = nn.Linear(WIDTH, class_count)

    @staticmethod
    def _load_layer(state, prefix):
        layer = nn.TransformerEncoderLayer(WIDTH, 12, 4 * WIDTH, 0.0, "gelu", 1e-12, batch_first=True)
        names = {"self_attn.out_proj": "attention.output.dense", "norm1": "attention.output.LayerNorm"}
        names |= {"linear1": "intermediate.dense", "linear2": "output.dense", "norm2": "output.LayerNorm"}
        weights = {}
        for kind in ("weight", "bias"):
            weights |= {f"{new}.{kind}": state[f"{prefix}.{old}.{kind}"] for new, old in names.items()}
            projections = [state[f"{prefix}.attention.self.{name}.{kind}"] for name in ("query", "key", "value")]
            weights[f"self_attn.in_proj_{kind}"] = torch.cat(projections)
        layer.load_state_dict(weights)
        return layer

    def embed(self, token_lists):
        ids = nn.utils.rnn.pad_sequence([torch.tensor(tokens) for tokens in token_lists], batch_first=True)
        hidden = self.norm(self.words(ids) + self.offsets[: ids.shape[1]])
        for layer in self.layers:
            hidden = layer(hidden, src_key_padding_mask=ids == 0)
        mask = (ids > 0)[..., None]
        return (hidden * mask).sum(dim=1) / mask.sum(dim=1)

    def forward(self, token_lists):
        return self.classifier(self.embed(token_lists))


def benchmark_fine_tuning():
    """Fine-tune on the same split for three times our processor time, with a schedule that ends with that budget."""
    encoder, start = load_encoder(ENGLISH), time.process_time()
    dataset = example.load_example_dataset()
    training = train_on_dataset(dataset, ENGLISH, example.NAME, seed=0)
    accuracy, seconds = Assessment.of_predictor(training.predictor).measure(ALPHA).accuracy, time.process_time() - start
    print(f"Ours: {accuracy:.1%} in {seconds:.0f} processor seconds.", flush=True)

    torch.manual_seed(0)
    rng, labels, model = np.random.default_rng(0), torch.tensor(dataset.labels), TrainableEncoder(len(dataset.classes))
    tokens = [encoder.tokenize(text)[0] for text in dataset.texts]
    torch.testing.assert_close(functional.normalize(model.embed(tokens[:8])), torch.tensor(training.embeddings[:8]))
    lengths = np.array(list(map(len, tokens)))

    def make_batches(rows):
        """Batch texts of similar lengths, so that no time is spent on padding."""
        ordered = rows[np.argsort(lengths[rows] + rng.random(len(rows)))]
        batches = np.array_split(ordered, len(rows) // BATCH_SIZE)
        return [batches[index] for index in rng.permutation(len(batches))]

    body = [value for name, value in model.named_parameters() if value.requires_grad and "classifier" not in name]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": model.classifier.parameters()}], fused=True)
    budget, start, seen_count, batches = BUDGET_FACTOR * seconds, time.process_time(), 0, []
    while (fraction := (time.process_time() - start) / budget) < 1:
        batches = batches or make_batches(training.split.train)
        for group, rate in zip(optimizer.param_groups, (ENCODER_RATE, HEAD_RATE), strict=True):
            group["lr"] = rate * min(fraction / 0.05, 1 - fraction)
        rows = batches.pop()
        optimizer.zero_grad()
        functional.cross_entropy(model([tokens[row] for row in rows]), labels[rows]).backward()
        optimizer.step()
        seen_count += len(rows)
    with torch.no_grad():
        test_batches = make_batches(training.split.test)
        hits = torch.cat([model([tokens[row] for row in rows]).argmax(dim=1) == labels[rows] for rows in test_batches])
    tuned = [f"Fine-tuning, {seen_count / len(training.split.train):.1f} epochs", f"{hits.float().mean():.1%}"]
    rows = [["Frozen encoder and head", f"{accuracy:.1%}", f"{seconds:.0f}"], [*tuned, f"{budget:.0f}"]]
    print_table(["Method", "Accuracy", "Processor seconds"], rows)


def benchmark_paint():
    from benchmarks.browser import start_stopwatch
    from tests.support.browser import LAPTOP, launch_chromium, open_page, run_app, wait_until_idle

    with run_app() as app, launch_chromium() as browser:
        page = open_page(browser.new_page(**LAPTOP), f"{app.url}/texts")
        page.get_by_test_id("text-input").fill("I")
        wait_until_idle(page)
        start_stopwatch(page, '[data-testid="prediction-set"]', ["keydown"])
        for character in " ordered a new card two weeks ago and it has not arrived":
            page.keyboard.type(character)
            wait_until_idle(page)
            page.wait_for_timeout(50)
        times = page.evaluate("stopwatch.times")
    cells = (f"{value:.0f}" for value in (statistics.median(times), np.quantile(times, 0.9)))
    print_table(["Keystroke to paint", "Median ms", "90th percentile"], [[f"{len(times)} keystrokes", *cells]])


def benchmark_resnet():
    """Put the head on a torchvision ResNet-18's features of TrashNet, and compare with logistic regression."""
    from sklearn.linear_model import LogisticRegression
    from torchvision import models

    from ecpc_core.conformal import SplitClassifier
    from ecpc_core.models.splitting import split_stratified
    from ecpc_core.photos.dataset import load_dataset
    from ecpc_core.photos.example import PHOTOS_PATH
    from ecpc_core.photos.ood_samples import load_ood_photos
    from ecpc_core.photos.preprocessing import prepare_photo

    network = models.resnet18()  # timm's weights have torchvision's keys
    network.load_state_dict(load_file(HubFile("timm/resnet18.a1_in1k", "main", "model.safetensors").download("", "")))
    network.fc, preprocess = nn.Identity(), models.ResNet18_Weights.DEFAULT.transforms(resize_size=224)
    dataset = load_dataset(PHOTOS_PATH)

    @torch.no_grad()
    def embed(photos):
        images = (preprocess(torch.tensor(photo).permute(2, 0, 1))[None] for photo in photos)
        return torch.cat(list(map(network.eval(), images))).numpy()

    features = embed(prepare_photo(photo.load_image()) for photo in dataset.photos)
    ood_features, labels, ours, ordinary = embed(load_ood_photos()), dataset.labels, [], []
    for seed in range(SPLIT_COUNT):
        model = train_embeddings(features, labels, seed=seed)
        ours.append(measure_quality(model, model.predict(ood_features)))
        train, calibration, test = split_stratified(labels, seed, by_class=False)
        classifier = LogisticRegression(max_iter=1000).fit(features[train], labels[train])
        conformal = SplitClassifier(classifier).calibrate(features[calibration], labels[calibration])
        sets, ood_sizes = (
            conformal.predict(features[test]).sets(ALPHA),
            conformal.predict(ood_features).sets(ALPHA).sum(1),
        )
        rates = classifier.score(features[test], labels[test]), sets[np.arange(len(test)), labels[test]].mean()
        ordinary.append([*rates, sets.sum(axis=1).mean(), np.mean(ood_sizes == 0), np.mean(ood_sizes == 1)])
    rows = [["train_embeddings", *format_quality(ours)], ["Logistic regression", *format_quality(ordinary)]]
    print_table(["ResNet-18 on TrashNet", *QUALITY_COLUMNS], rows)


def main():
    parts = {"fine-tune": benchmark_fine_tuning, "paint": benchmark_paint, "resnet": benchmark_resnet}
    parser = argparse.ArgumentParser(description=__doc__)
    for name, part in parts.items():
        parser.add_argument(f"--{name}", action="append_const", const=part, dest="parts")
    ENGLISH.fetch_files()
    for part in parser.parse_args().parts or [benchmark_quality]:
        part()


if __name__ == "__main__":
    main()
