"""What a dataset loads, and how it is split."""

import hashlib
import json
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np

from ..support.errors import InputError, SettingError
from .encoding import Encoding
from .schema import Lags, Rows, Schema


@attrs.frozen(kw_only=True, eq=False)
class Data:
    """A schema and its rows: values when a dataset loads them, features once on a run."""

    schema: Schema
    train: Rows
    test: Rows | None = None
    validation: Rows | None = None

    @classmethod
    def of(
        cls,
        inputs: Any,
        targets: Any = None,
        *,
        test: tuple[Any, Any] | None = None,
        classify: bool = False,
        lags: Lags | None = None,
        image_shape: tuple[int, int] | None = None,
    ) -> Self:
        """Data from arrays, data frames or dicts of columns, in the user's units and labels.

        `test` is a second pair of inputs and targets. Text is categorical, and `classify` makes
        numeric targets so too.
        """
        pairs = [(inputs, targets)] if test is None else [(inputs, targets), test]
        xs, ys = zip(*pairs, strict=True)
        nothing = Encoding(())
        schema = Schema(
            inputs=nothing if inputs is None else Encoding.describing(xs, "x"),
            targets=nothing if targets is None else Encoding.describing(ys, "y", labels=classify),
            lags=lags,
            image_shape=image_shape,
        )
        if schema.input_size == 0:
            raise InputError("The data has no input columns.")
        train, *others = (schema.read(x, y) for x, y in pairs)
        if not all(map(len, (train, *others))):
            raise InputError("The data has no rows.")
        return cls(schema=schema, train=train, test=others[0] if others else None)

    def hold_out(self, part: str, fraction: float, rng: np.random.Generator) -> Self:
        """Move a share of the training rows to `part`: random ones, or the end of a series."""
        if not fraction:
            return self
        key, total = f"{part}_fraction", len(self.train)
        if getattr(self, part) is not None:
            raise SettingError(key, f"= {fraction} cannot be used: the data has {part} rows.")
        kept = total - max(1, round(fraction * total))
        if kept < 1:
            raise SettingError(key, f"= {fraction} leaves none of the {total} rows to train on.")
        order = np.arange(total) if self.schema.lags else rng.permutation(total)
        parts: dict[str, Any] = {
            "train": self.train[np.sort(order[:kept])],
            part: self.train[np.sort(order[kept:])],
        }
        return attrs.evolve(self, **parts)

    def standardizing_schema(self) -> Schema:
        """The schema, with its scaling fitted on the training rows."""
        return attrs.evolve(
            self.schema,
            inputs=self.schema.inputs.fitted(self.train.inputs),
            targets=self.schema.targets.fitted(self.train.targets),
        )

    def recoded(self, schema: Schema) -> Data:
        """The same rows under another run's schema, with columns and labels matched by name."""
        own = self.schema
        if own.lags != schema.lags:
            raise InputError(f"The data has the lags {own.lags}, and the model {schema.lags}.")

        def recode(rows: Rows) -> Rows:
            inputs, targets = own.inputs.label(rows.inputs), own.targets.label(rows.targets)
            return schema.read(inputs, targets if schema.targets.columns else None)

        return self.transformed(schema, recode)

    def transformed(self, schema: Schema, transform: Callable[[Rows], Rows]) -> Data:
        return Data(schema=schema, **{name: transform(rows) for name, rows in self.parts().items()})

    def parts(self) -> dict[str, Rows]:
        parts = {"train": self.train, "test": self.test, "validation": self.validation}
        return {name: rows for name, rows in parts.items() if rows is not None}

    def digest(self) -> str:
        """A fingerprint of the rows and their columns."""
        columns = [side.to_table()["columns"] for side in (self.schema.inputs, self.schema.targets)]
        digest = hashlib.sha256(json.dumps(columns).encode())
        for rows in self.parts().values():
            digest.update(np.ascontiguousarray(rows.inputs).data)
            digest.update(np.ascontiguousarray(rows.targets).data)
        return digest.hexdigest()
