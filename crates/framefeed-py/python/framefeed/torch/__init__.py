"""framefeed for PyTorch: a dataset of whole minibatches, which knows its rank.

dataset = framefeed.torch.Dataset("train.toml")
for epoch in range(10):
    for batch in dataset:
        loss = cross_entropy(model(batch["features"]), batch["labels"])
"""

from ._batch import Batch, StreamBatch
from ._dataset import Dataset
from ._loader import Loader

__all__ = ["Batch", "Dataset", "Loader", "StreamBatch"]
