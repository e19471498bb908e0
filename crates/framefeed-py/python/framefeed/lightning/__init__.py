"""framefeed for Lightning.

data = framefeed.lightning.DataModule(train={"config": "train.toml"}, validation="dev.csv")
lightning.Trainer(max_epochs=10).fit(model, data, ckpt_path="last")
"""

from ._data_module import DataModule

__all__ = ["DataModule"]
