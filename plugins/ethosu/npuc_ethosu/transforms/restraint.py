"""Keeps an unconfirmed setting only where the cost model says that it pays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from npuc.ir import Array
from npuc_ethosu.arch.settings import Permits, Setting
from npuc_ethosu.arch.unconfirmed import kernel_settings
from npuc_ethosu.ir.program import Kernel, Operation, Scalar, Tensor
from npuc_ethosu.ir.scales import full_range
from npuc_ethosu.ir.views import whole_view
from npuc_ethosu.transforms.plain_forms import plain_form

Form = list[Kernel]

# The share of a region's cycles by which a setting's gain can shrink once it is scheduled. A thin
# first layer is also helped by transposing the region, and by loading its weights early.
_OVERSTATED = {Setting.OVERLAPPING_PIXELS: 0.03}


def cheapest(
    choices: Sequence[Sequence[Form]],
    cycles: Callable[[Form], float],
    rough_cycles: Callable[[Form], float],
    permits: Permits,
    *,
    for_size: bool,
) -> list[Kernel]:
    """One of the forms of each step, or its plain form. Each setting is weighed once, for all.

    `rough_cycles` is quicker to ask than `cycles`, and good enough for the total of all steps.
    """

    def quickest(forms: Sequence[Form]) -> Form:
        return min(forms, key=cycles) if len(forms) > 1 else forms[0]

    chosen = [quickest(forms) for forms in choices]
    used = [_settings(form) & permits.doubted for form in chosen]
    if not any(used):
        return _joined(chosen)
    known = _copied_constants(_joined(chosen))
    banned = {setting for setting in permits.doubted if not permits.allows(setting)}
    total = 0.0
    for setting in Setting:
        users = [step for step, settings in enumerate(used) if setting in settings]
        if not users:
            continue
        plain = list(chosen)
        for step in users:
            without = banned | {setting}
            forms = [_joined(plain_form(k, without, known) for k in form) for form in choices[step]]
            plain[step] = quickest([f for f in forms if setting not in _settings(f)] or forms)
        if setting not in banned:
            saved = sum(cycles(plain[step]) - cycles(chosen[step]) for step in users)
            total = total or (saved > 0 and sum(map(rough_cycles, chosen)))
            saved -= _OVERSTATED.get(setting, 0) * total
            if permits.pays([setting], saved, total) or permits.pays(
                [setting], *_saved_bytes(chosen, plain, for_size)
            ):
                continue
        banned.add(setting)
        chosen = plain
        for step in users:
            used[step] = _settings(plain[step]) & permits.doubted
    kernels = _joined(chosen)
    unread = known.keys() - {view.tensor for kernel in kernels for view in kernel.reads}
    return [kernel for kernel in kernels if kernel.ofm.tensor not in unread]


def _joined(forms: Iterable[Form]) -> list[Kernel]:
    return [kernel for form in forms for kernel in form]


def _settings(form: Form) -> set[Setting]:
    return {setting for kernel in form for setting in kernel_settings(kernel)}


def _saved_bytes(bold: Sequence[Form], plain: Sequence[Form], for_size: bool) -> tuple[int, int]:
    """About the SRAM that the plain forms add, and that of the hungriest step without them.

    In stripes any step may be the peak, so then every new tensor counts.
    """
    before, after = list(map(_bytes, bold)), list(map(_bytes, plain))
    added = max(new - old for old, new in zip(before, after, strict=True))
    return added if for_size else max(after) - max(before), max(before)


def _bytes(form: Form) -> int:
    tensors = {view.tensor for kernel in form for view in (*kernel.reads, kernel.ofm)}
    return sum(t.size_bytes for t in tensors if t.data is None)


def _copied_constants(kernels: Sequence[Kernel]) -> dict[Tensor, Array]:
    """Lowering brings the pixel of a border from flash once, if it is read many times."""
    writers = Counter(kernel.ofm.tensor for kernel in kernels)
    known = {}
    for kernel in kernels:
        source, target = kernel.ifm.tensor, kernel.ofm.tensor
        if (
            source.data is not None
            and target.value is None
            and writers[target] == 1
            and (source.shape, source.dtype) == (target.shape, target.dtype)
            and _copies_all(kernel)
        ):
            known[target] = source.data
    return known


def _copies_all(kernel: Kernel) -> bool:
    ifm, ofm = kernel.ifm, kernel.ofm
    is_maximum = kernel.operation is Operation.MAX and kernel.ifm2 == Scalar(
        ifm.dtype.limits[0], ifm.dtype
    )
    return (
        is_maximum
        and kernel.activation == full_range(ofm.dtype)
        and (ifm, ofm) == (whole_view(ifm.tensor), whole_view(ofm.tensor))
    )
