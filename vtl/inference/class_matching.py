"""Matching the class names of new labelled data to a model's."""

import re

import numpy as np

from vtl.data_prep.checks import misspelling_of
from vtl.errors import VtlError
from vtl.inference.model import Model

_ALIKE = 0.8  # two letters swapped in a word of five


def class_numbers(model: Model, names: list[str], kind: str) -> list[int | None]:
    """The model's class for each name: by that name, by a synset's id before it, or by number.

    Videos of a class that the model lacks get None, unless its name looks like a slip.
    """
    known = {str(number): number for number in range(len(model.classes))}
    known |= {x.split()[0]: i for i, x in enumerate(model.classes) if re.match(r"n\d{8} ", x)}
    known |= {name.casefold(): number for number, name in enumerate(model.classes)}
    known |= {name: number for number, name in enumerate(model.classes)}
    numbers = [known.get(name, known.get(name.casefold())) for name in names]
    tested = {model.classes[number] for number in numbers if number is not None}
    always_answers = model.classes_that_apply(np.zeros((1, len(model.classes)))).any()
    is_pointless = always_answers and all(number is None for number in numbers)
    for name in (name for name, number in zip(names, numbers, strict=True) if number is None):
        problem = f"'{name}' is none of the classes in {model.folder.classes}"
        if kind != "videos" or is_pointless:
            raise VtlError(f"{problem}. Rename it in your data, or correct that file")
        if meant := misspelling_of(name, set(model.classes), tested, _ALIKE):
            raise VtlError(
                f"{problem}, and is probably '{meant}' misspelt. Rename it in your data: to "
                "that, or to 'other' if its videos show none of the classes"
            )
    return numbers
