"""The network of the RFold paper (Tan et al.), which the models `rfold` and `refined` run."""

from rfold_fast.errors import require_extra

require_extra("torch", "torch", "the RFold network")

from rfold_fast.models.rfold.dataset import StructureDataset  # noqa: E402
from rfold_fast.models.rfold.network import RFold, pad_batch  # noqa: E402
from rfold_fast.models.rfold.predictor import load_predictor  # noqa: E402
from rfold_fast.models.rfold.storage import Trained, load_trained  # noqa: E402

__all__ = ["RFold", "StructureDataset", "Trained", "load_predictor", "load_trained", "pad_batch"]
