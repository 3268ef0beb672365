from rfold_fast.ops.calls import Buffers, Layout, Settings

OPEN_ENSEMBLE: object

def devices() -> list[tuple[str, str, int]]: ...
def row_col_workspace(
    operation: int, settings: Settings, layout: Layout, buffers: Buffers, /
) -> int: ...
def row_col(
    operation: int,
    settings: Settings,
    layout: Layout,
    buffers: Buffers,
    workspace: int,
    stream: int,
    /,
) -> None: ...
