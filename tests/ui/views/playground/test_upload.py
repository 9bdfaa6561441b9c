import base64
import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ecpc_core.errors import InputError
from ecpc_core.models.pretrained import load_pretrained
from ecpc_ui.views.playground.inputs import PlaygroundState
from ecpc_ui.views.playground.upload import process_upload
from tests.support.playground_client import make_two_digit_jpeg


@pytest.mark.parametrize(("crop", "label"), [("0,0,0.5,1", "7"), ("0.5,0,1,1", "2")])
def test_crop_selects_region_to_classify(crop, label):
    image = PlaygroundState.picture.parse(process_upload(make_two_digit_jpeg(), {"crop": crop})["picture"])
    assert load_pretrained("mnist").predict(image[None]).best_labels.tolist() == [label]


def test_failed_preprocessing_returns_error_and_preview():
    buffer = io.BytesIO()
    Image.new("RGBA", (3000, 1)).save(buffer, "PNG")
    reply = process_upload(buffer.getvalue(), {})
    assert (reply["picture"], bool(reply["problem"]), reply["preview"][:15]) == ("", True, "data:image/jpeg")


@pytest.mark.parametrize("crop", ["", "0,0,1", "0.5,0,0.5,1", "0,0,2,1", "nan,0,1,1"])
def test_invalid_crop_is_rejected(crop):
    with pytest.raises(InputError, match="crop"):
        process_upload(make_two_digit_jpeg(), {"crop": crop})


@pytest.mark.parametrize("ink", ["white", "black", "yellow", "navy"])
def test_preview_of_transparent_image_contrasts_with_ink(ink):
    image, buffer = Image.new("RGBA", (100, 100)), io.BytesIO()
    ImageDraw.Draw(image).line([(25, 20), (75, 20), (42, 85)], ink, 9)
    image.save(buffer, "PNG")
    preview = base64.b64decode(process_upload(buffer.getvalue(), {})["preview"].partition(",")[2])
    assert np.ptp(np.asarray(Image.open(io.BytesIO(preview)).convert("L"))) > 150
