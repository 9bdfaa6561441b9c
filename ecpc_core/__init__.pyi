from .assessment import Assessment as Assessment
from .conformal.calibration import Calibration as Calibration
from .conformal.calibration import MondrianCalibration as MondrianCalibration
from .conformal.prediction import SetPrediction as SetPrediction
from .decision import Costs as Costs
from .digits.preprocessing.digit import prepare_digit as prepare_digit
from .digits.preprocessing.garment import prepare_garment as prepare_garment
from .embeddings.training import train_embeddings as train_embeddings
from .errors import CheckpointError as CheckpointError
from .errors import InputError as InputError
from .errors import SmallCalibrationWarning as SmallCalibrationWarning
from .models.checkpoints import load_predictor as load_predictor
from .models.checkpoints import save_predictor as save_predictor
from .models.drift import check_drift as check_drift
from .models.predictor import Prediction as Prediction
from .models.predictor import Predictor as Predictor
from .photos.training import train_photos as train_photos
from .predictions.calibration import calibrate_predictions as calibrate_predictions
from .predictions.mapping import ColumnMapping as ColumnMapping
from .predictions.mapping import MappingError as MappingError
from .tables.inference import answer_rows as answer_rows
from .tables.reading import read_table as read_table
from .tables.training import train_table as train_table
from .texts.training import train_texts as train_texts

__version__: str
from .tables.dependence.detection import SplitError as SplitError
