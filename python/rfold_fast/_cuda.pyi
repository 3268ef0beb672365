from rfold_fast.ops.calls import Buffers, Layout, Settings
from rfold_fast.ops.tensor_kernels import Place

OPEN_ENSEMBLE: object

def devices() -> list[tuple[str, str, int]]: ...
def row_col(
    operation: int, settings: Settings, layout: Layout, buffers: Buffers, place: Place, /
) -> None: ...
def norm_relu(
    layout: tuple[int, int, int, int], epsilon: float, buffers: tuple[int, ...], place: Place, /
) -> None: ...
