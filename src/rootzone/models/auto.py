"""`auto`, the default model: a few candidates that suit the task, blended on validation data."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import ClassVar

import numpy as np

from rootzone.models.change.ensemble import ChangeNetworks
from rootzone.models.change.norms import families
from rootzone.models.contract import Model, nested, part
from rootzone.models.naive import LastReading, Yesterday
from rootzone.samples.arrays import Floats
from rootzone.samples.batch import Batch
from rootzone.samples.layout import Kind
from rootzone.samples.samples import Samples

_PARTS = 4
_NEAR_TIE = 0.02
_MOST_JUDGED = 150_000


@dataclass(frozen=True)
class Candidate:
    model: type[Model]
    answers: tuple[str, ...]
    """What to call each answer that it gives."""
    naive: bool = False


# Another kind of task joins with an entry here, which starts with its naive answer.
CANDIDATES: dict[Kind, dict[str, Candidate]] = {
    "forecast": {
        "last_reading": Candidate(LastReading, ("the last reading",), naive=True),
        "yesterday": Candidate(Yesterday, ("the same time yesterday",), naive=True),
        "networks": Candidate(ChangeNetworks, ("the lean networks", "the full networks")),
    },
}


@dataclass
class Auto(Model):
    kinds: ClassVar[tuple[Kind, ...]] = tuple(CANDIDATES)

    def fit(self, train: Samples, valid: Samples, seed: int) -> None:
        layout = train.layout
        self.state = {"kind": np.array([self.kinds.index(layout.kind)])}
        for name, candidate in self._candidates.items():
            model = candidate.model()
            model.fit(train, valid, seed)
            self.state |= nested(name, model.state)
        valid = valid.thinned(max(100, min(_MOST_JUDGED // (layout.leads * layout.outputs), valid.fitting(4_000_000))))
        errors = self._answers(valid.batch()) - valid.labels()
        naive = sum(len(c.answers) for c in self._candidates.values() if c.naive)
        family = families(layout)
        blends = [blend(errors[..., family == number], naive) for number in range(family.max() + 1)]
        self.state["blend"] = np.array(blends, dtype=np.float32)[family]

    def refit(self, samples: Samples, seed: int) -> None:
        for name, model in self._models().items():
            model.refit(samples, seed)
            self.state = self.state | nested(name, model.state)

    def predict(self, batch: Batch) -> Floats:
        answers = self._answers(batch)
        return np.asarray(answers[0] + ((answers - answers[0]) * self.state["blend"].T[:, None, None]).sum(axis=0))

    def describe(self) -> str:
        names = [answer for candidate in self._candidates.values() for answer in candidate.answers]
        shares = self.state["blend"].mean(axis=0)
        used = [f"{shares[i]:.0%} {names[i]}" for i in np.argsort(-shares, kind="stable") if shares[i] >= 0.005]
        averaged = ", on average over the targets" if np.ptp(self.state["blend"], axis=0).any() else ""
        text = f"Chosen on validation data{averaged}: {', '.join(used)}."
        for name, model in self._models().items():
            candidate = self._candidates[name]
            if not candidate.naive and any(shares[names.index(answer)] for answer in candidate.answers):
                text += f" {model.describe()}"
        return text

    @property
    def _candidates(self) -> dict[str, Candidate]:
        return CANDIDATES[self.kinds[int(self.state["kind"][0])]]

    def _models(self) -> dict[str, Model]:
        return {name: c.model().restored(part(name, self.state)) for name, c in self._candidates.items()}

    def _answers(self, batch: Batch) -> Floats:
        """[answer, n, lead, output]; the first, naive, answer stands in where another has none."""
        answers = np.concatenate(
            [m.views(batch) if isinstance(m, ChangeNetworks) else [m.predict(batch)] for m in self._models().values()]
        )
        return np.where(np.isfinite(answers), answers, answers[0])


def blend(errors: Floats, naive: int) -> Floats:
    """[answer] shares, from each answer's validation errors [answer, ...]. The first `naive` answers are naive.

    Every mix in quarters is scored by MAE and RMSE together. Validation data is short, so near ties are averaged
    instead of decided. A result that does not match the best naive answer on both scores gives way to it.
    """
    count = len(errors)
    errors = errors[:, ~np.isnan(errors).any(axis=0)]
    pure = np.eye(count)
    if not errors.size:
        return np.asarray(pure[0])

    def scores(shares: Floats) -> Floats:
        mixed = shares.astype(np.float32) @ errors
        both = np.stack([np.abs(mixed).mean(axis=-1), np.sqrt(np.square(mixed).mean(axis=-1))], axis=-1)
        return np.asarray(both + 1e-30)

    mixes = pure[list(combinations_with_replacement(range(count), _PARTS))].mean(axis=1)
    loss = np.log(scores(mixes)).mean(axis=-1)
    belief = np.exp((loss.min() - loss) / _NEAR_TIE)
    shares = belief @ mixes / belief.sum()
    shares[shares < 0.02] = 0
    shares /= shares.sum()
    fallback = pure[np.log(scores(pure[:naive])).mean(axis=-1).argmin()]
    return np.asarray(shares if (scores(shares) < scores(fallback)).all() else fallback)
