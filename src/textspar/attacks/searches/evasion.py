"""What a spammer does once disguised words are not enough: append harmless ones."""

from dataclasses import dataclass

from textspar.attacks.searches.greedy import Greedy
from textspar.attacks.trial import Trial
from textspar.engine.scheduler import Steps

HARMLESS = """thanks sorry later home tomorrow tonight morning meeting lunch dinner ok yeah lol haha well going gonna
coming sleep work class school mum dad friend dear love happy nice fine remember think said told way anyway maybe
really already still soon weekend weather coffee project notes attached regards question I my me he she we"""


@dataclass(frozen=True)
class Evasion:
    appended: int = 8  # words, at most; together they count as one edit beyond the cap

    def __call__(self, trial: Trial) -> Steps[None]:
        text = (yield from Greedy("delete")(trial)).with_tail()
        if trial.read:  # the model would not read them
            return
        trial.cap += 1
        tail, unused = len(text) - 1, HARMLESS.split()
        for _ in range(min(self.appended, len(unused))):
            trial.tested = True
            options = [f"{text[tail]} {word}" for word in unused]
            best = int(trial.goal.odds((yield from trial.attempt_words(text, tail, options))).argmax())
            text = text.replace(tail, f"{text[tail]} {unused.pop(best)}")
