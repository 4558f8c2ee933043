"""The classes that a script defines, packed for workers that cannot import them."""

import io
import pickle
from typing import Any, TypeAliasType

from ..support.errors import InputError


def pack(classes: tuple[type, ...]) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            # cloudpickle sends a `type` alias by its name, which a worker's __main__ does not have.
            if isinstance(value, TypeAliasType) and value.__module__ == "__main__":
                return TypeAliasType, (value.__name__, value.__value__)
            return super().reducer_override(value)

    try:
        Pickler(parcel := io.BytesIO()).dump(classes)
    except (pickle.PicklingError, TypeError, NameError) as error:
        names = ", ".join(cls.__name__ for cls in classes)
        raise InputError(
            f"{names} cannot be sent to the workers: {error}. Put the code in a file, and name "
            "that in the scenario's `plugins`."
        ) from None
    return parcel.getvalue()
