"""Deep residual networks, the H∞ filters that train them, and gradient methods to compare with."""

from hinfsim import Learner, Model, hookimpl

from .auto import AutoEhf
from .filters import GlobalEhf, LocalEhf, LocalEhhf
from .gradient import Adam, Sgd
from .models import Linear, Resnet

__all__ = ["Adam", "AutoEhf", "GlobalEhf", "Linear", "LocalEhf", "LocalEhhf", "Resnet", "Sgd"]


@hookimpl
def hinfsim_components() -> list[type[Model | Learner]]:
    return [Resnet, Linear, AutoEhf, LocalEhf, LocalEhhf, GlobalEhf, Sgd, Adam]
