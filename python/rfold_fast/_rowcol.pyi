from rfold_fast.ops.calls import Buffers, Layout, Settings

def run(
    operation: int, settings: Settings, layout: Layout, buffers: Buffers, threads: int, /
) -> None: ...
