# The public API. This file is also read at run time, to import each name on first use.

from .authoring.conformance import check as check
from .authoring.scaffold import new_plugin as new_plugin
from .board import figures as figures, leaderboard as leaderboard, render as render
from .cache import cache_usage as cache_usage, prune_cache as prune_cache
from .data.audio import Clips as Clips, Sound as Sound
from .data.batch import Batch as Batch
from .data.dataset import (
    Dataset as Dataset,
    Download as Download,
    Interval as Interval,
    Recording as Recording,
    Samples as Samples,
)
from .data.events import EventLog as EventLog, Events as Events
from .data.images import Frames as Frames, Images as Images, VideoFrame as VideoFrame
from .data.signals import Signal as Signal, Signals as Signals
from .data.table import Table as Table
from .download import fetch as fetch
from .errors import InputError as InputError, unknown as unknown
from .files import data_folder as data_folder
from .inspection import features as features, inspect as inspect
from .listing import components as components
from .metrics import confusion as confusion, score as score
from .models.predictor import Predictor as Predictor, predict as predict
from .models.refitting import export as export
from .parts.blocks import Blocks as Blocks
from .parts.components import (
    Adapter as Adapter,
    Classifier as Classifier,
    Extractor as Extractor,
    Fusion as Fusion,
    Selector as Selector,
)
from .parts.context import Context as Context, Unlabelled as Unlabelled
from .parts.model import Model as Model
from .parts.space import Choice as Choice, Float as Float, Int as Int
from .parts.subsets import (
    Splits as Splits,
    Subset as Subset,
    SubsetPredictor as SubsetPredictor,
    SubsetScorer as SubsetScorer,
)
from .plugins.hooks import Register as Register, hookimpl as hookimpl
from .plugins.steps import make as make
from .running import demo as demo, dry_run as dry_run, run as run
