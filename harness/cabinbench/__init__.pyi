# The public API. This file is also read at run time, to import each name on first use.

from .api.demonstration import demo as demo
from .api.features import features as features
from .api.fetching import fetch as fetch
from .api.inspection import inspect as inspect
from .api.listing import components as components
from .api.preprocessing import preprocess as preprocess
from .api.pruning import prune as prune
from .api.running import dry_run as dry_run, run as run
from .authoring.conformance import check as check
from .authoring.scaffold import new_plugin as new_plugin
from .cache import cache_usage as cache_usage, prune_cache as prune_cache
from .contracts.blocks import Blocks as Blocks
from .contracts.components import (
    Adapter as Adapter,
    Classifier as Classifier,
    Extractor as Extractor,
    Fusion as Fusion,
    Preprocessor as Preprocessor,
    Selector as Selector,
)
from .contracts.context import Context as Context, Unlabelled as Unlabelled
from .contracts.dataset import Dataset as Dataset, Download as Download
from .contracts.dealing import deal_groups as deal_groups, deal_rows as deal_rows
from .contracts.protocols import Protocol as Protocol, Split as Split
from .contracts.readers import (
    Annotation as Annotation,
    Channel as Channel,
    Contents as Contents,
    Reader as Reader,
)
from .contracts.recipes import Profile as Profile, Recipe as Recipe, StreamProfile as StreamProfile
from .contracts.space import Choice as Choice, Float as Float, Int as Int
from .data.audio import Clips as Clips, Sound as Sound
from .data.batch import Batch as Batch
from .data.events import EventLog as EventLog, Events as Events
from .data.images import Frames as Frames, Images as Images, VideoFrame as VideoFrame
from .data.outline import Ids as Ids, Outline as Outline
from .data.recordings import (
    Interval as Interval,
    Recording as Recording,
    Samples as Samples,
)
from .data.signals import Signal as Signal, Signals as Signals
from .data.table import Table as Table
from .errors import InputError as InputError, NotApplicable as NotApplicable, unknown as unknown
from .files import data_folder as data_folder
from .models.predictor import Predictor as Predictor, predict as predict
from .models.refitting import export as export
from .pipeline.model import Model as Model
from .pipeline.subsets import (
    Splits as Splits,
    Subset as Subset,
    SubsetPredictor as SubsetPredictor,
    SubsetScorer as SubsetScorer,
)
from .registry.formats import find_reader as find_reader, known_suffixes as known_suffixes
from .registry.hooks import (
    Register as Register,
    RegisterDefaults as RegisterDefaults,
    hookimpl as hookimpl,
)
from .registry.resolver import make as make
from .reporting.boards import figures as figures, leaderboard as leaderboard, render as render
from .reporting.comparing import Comparison as Comparison, compare as compare
from .reporting.publishing import publish as publish
from .store.metrics import confusion as confusion, score as score
