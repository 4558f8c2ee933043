"""Uses of a finished run: its hidden features as a dataset, and samples from its model."""

import csv
import sys
from pathlib import Path

import attrs
import click
import numpy as np

import hinfsim
from hinfsim import Column, Data, Dataset, Encoding, InputError, Result, Rows, Schema, setting

from .models import Rbm


def load_rbm(path: Path) -> Result:
    result = hinfsim.load(path)
    if not isinstance(result, Result):
        raise InputError(f"{path} is a sweep. Name the folder of one of its trials.")
    if result.status == "diverged":
        raise InputError(f"{path} diverged, so its weights are of no use.")
    if not isinstance(result.model, Rbm):
        raise InputError(f"{path} trained a {result.model.kind}, which is not an RBM.")
    return result


@attrs.frozen(kw_only=True)
class HiddenFeatures(Dataset):
    """An earlier RBM's hidden probabilities for its own rows: the data of the next layer.

    The test rows stay test rows, and any targets come along, so the last layer may be a classifier.
    """

    path: Path = setting(help="The earlier run's folder.")

    def load(self, rng: np.random.Generator) -> Data:
        below = load_rbm(self.path)
        data, model = below.load_data(), below.model
        schema = Schema(
            inputs=Encoding(tuple(map(Column, model.hidden_names))),
            targets=data.schema.targets.unscaled(),
        )

        def lift(*parts: Rows | None) -> Rows:
            inputs = np.vstack([rows.inputs for rows in parts if rows])
            targets = np.vstack([rows.targets for rows in parts if rows])
            features = model.predict(below.weights, inputs).astype(float)
            return Rows(features, data.schema.targets.decode(targets))

        train = lift(data.train, data.validation)
        return Data(schema=schema, train=train, test=data.test and lift(data.test))


@click.command()
@click.argument("path", metavar="DIR", type=Path)
@click.option("--count", type=click.IntRange(1), default=100, show_default=True, help="Rows.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Decides them.")
def sample(path: Path, count: int, seed: int) -> None:
    """Print rows drawn from a trained RBM, as CSV."""
    result = load_rbm(path)
    columns = result.model.sample(result.weights, count, np.random.default_rng(seed))
    rows = [columns, *zip(*columns.values(), strict=True)]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: object) -> object:
    return hinfsim.spreadsheet_safe(hinfsim.printable(cell)) if isinstance(cell, str) else cell
