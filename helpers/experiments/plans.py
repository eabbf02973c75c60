"""How much each scale of the Slovene study trains (notebooks 16 and 17)."""

from dataclasses import dataclass, replace

from helpers.experiments.slovene import CONTROLS, TARGETS, Run
from helpers.finetuning.loop import Recipe


@dataclass(frozen=True)
class Plan:
    layers: int  # how many of the top layers a method may change
    # The most of each part that is used. "support" limits the training of those adapters, and SUK
    # is used only if "suk" is named.
    sentences: dict[str, int]
    recipes: dict[str, Recipe]  # by method; "support" is an adapter for none of TARGETS

    def recipe(self, task: str, run: Run) -> Recipe:
        """The method's recipe, with the changes that the run asks for."""
        kind = "fusion" if run.method in CONTROLS else run.method  # a control takes fusion's steps
        if kind not in self.recipes:
            known = sorted({*self.recipes, *CONTROLS} - {"support"})
            raise ValueError(f"{run.method!r} is not a method. Choose from {known}.")
        recipe = self.recipes[kind if task in TARGETS else "support"]
        if run.method == "longer adapter":
            recipe = replace(recipe, rate=self.recipe(task, Run("adapter")).rate)
        if run.method == "head":
            recipe = replace(recipe, head_rate=run.rate or recipe.head_rate)
        return replace(recipe, epochs=run.epochs or recipe.epochs, rate=run.rate or recipe.rate)


PLANS = {
    "quick": Plan(
        2,
        {},
        {
            "head": Recipe(10, 3e-3, 8, head_rate=3e-3),
            "full": Recipe(3, 1e-4, 8),
            "adapter": Recipe(3, 2e-3, 8),
            "support": Recipe(1, 2e-3, 8),
            "fusion": Recipe(2, 1e-4, 8),
        },
    ),
    "reduced": Plan(
        4,
        {"train": 2000, "validation": 300},
        {
            "head": Recipe(30, 3e-3, 8, head_rate=3e-3),
            "full": Recipe(4, 1e-4, 8),
            "adapter": Recipe(4, 2e-3, 8),
            "support": Recipe(3, 2e-3, 8),
            "fusion": Recipe(3, 1e-4, 8),
        },
    ),
    "full": Plan(
        12,
        {"suk": 6000, "support": 2000, "validation": 600},
        {
            "head": Recipe(30, 3e-3, head_rate=3e-3, patience=10),
            "full": Recipe(2, 7e-5),
            "adapter": Recipe(2, 1e-3),
            "support": Recipe(1, 1.5e-3, head_rate=3e-3),
            "fusion": Recipe(1, 5e-5, 32),
        },
    ),
}
