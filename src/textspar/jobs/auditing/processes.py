"""In how many processes an audit's attacks run."""

import gc
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

from textspar.engine import workers
from textspar.jobs.auditing.plan import AuditPlan

WORKER_BYTES = 1 << 29  # that one may come to need of its own; twice as many with PyTorch
# Code that only computes. Any other may count its calls, hold a connection or pay for a service.
_HARMLESS = {
    *("textspar", "sklearn", "numpy", "scipy", "torch", "transformers", "tokenizers", "kernels", "regex", "rapidfuzz"),
    *("builtins", "array", "collections", "enum", "functools", "operator", "_operator", "pathlib", "random", "re"),
    *("types", "typing", "weakref", "_thread"),
}


def unknown_code(*parts: object) -> set[str]:
    """The packages of the code that these objects hold, but for harmless ones; and "gpu" if they have weights there."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    found, seen, waiting = set[str](), set[int](), list(parts)
    while waiting:
        part = waiting.pop()
        if isinstance(part, ModuleType) or id(part) in seen:
            continue
        seen.add(id(part))
        is_code = isinstance(part, type | FunctionType | BuiltinFunctionType)
        package = ((part if is_code else type(part)).__module__ or "builtins").partition(".")[0]
        if package not in _HARMLESS:
            found.add(package)
        elif isinstance(part, tensor) and not part.is_cpu:
            found.add("gpu")
        elif isinstance(part, FunctionType):
            waiting += part.__closure__ or ()
        elif not is_code:
            waiting += filter(gc.is_tracked, gc.get_referents(part))  # the others are plain values
    return found


def count(plan: AuditPlan) -> int:
    """What --workers says, or else all that the machine has room for, where copies can do no harm."""
    model, asked = plan.victim.model, plan.job.settings.workers
    if plan.victim.account or plan.attacker.context.helpers.on_gpu or not workers.can_fork():
        return 1
    if asked:
        return min(asked, len(plan.rows))
    needed = 2 * WORKER_BYTES if "torch" in sys.modules else WORKER_BYTES
    most = min(workers.cores(), len(plan.rows), workers.free_memory() // needed)
    threads_do_better = model.whitebox and model.whitebox.costly and most < workers.cores() / 2
    if most < 2 or threads_do_better:
        return 1
    attacks = [each.attack for each in plan.job.attacks.values()]
    return 1 if unknown_code(getattr(model.inner, "network", model.inner), *map(type, model.layers), attacks) else most
