from io import BytesIO

import numpy as np
import pytest
from django.core.files.storage import default_storage
from PIL import Image, ImageCms

from labeler.services.common import pictures
from labeler.services.images import importing
from labeler.services.projects import white_level
from station import decoder
from tests.support import factories
from tests.support.imports import ramp, saved
from tests.support.new_files import add_files

NOISE = np.random.default_rng(0).integers(256, size=(24, 32, 3), dtype=np.uint8)
ON_ITS_SIDE = Image.Exif()
ON_ITS_SIDE[0x0112] = 6
FILES = {
    "plain.jpg": factories.picture(1),
    "plain.png": saved(NOISE),
    "lossless.webp": saved(NOISE, "WEBP", lossless=True),
    "turned.jpg": saved(Image.open(BytesIO(factories.picture(2))), "JPEG", exif=ON_ITS_SIDE),
    "cmyk.jpg": saved(Image.open(BytesIO(factories.picture(3))).convert("CMYK"), "JPEG"),
    "profile.png": saved(NOISE, icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()),
    "alpha.png": saved(np.dstack([NOISE, NOISE[..., 0]])),
    "deep.tif": saved(ramp(4095), "TIFF"),
    "deep.png": saved(ramp(2000)),
}
READ_PIXELS = """async (url) => {
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const canvas = new OffscreenCanvas(width, height).getContext("2d");
  canvas.drawImage(image, 0, 0);
  return [[height, width, 4], [...canvas.getImageData(0, 0, width, height).data]];
}"""


def add(project, path, data):
    return add_files(project, [importing.NewFile(path, data)])[0].image_id


def brightest(client, url):
    return np.asarray(Image.open(BytesIO(client.get(url).content))).max()


def test_chromium_shows_the_pixels_that_the_models_see(project, annotator, web, browse):
    page = browse(web, annotator, "/")
    for path, data in FILES.items():
        image_id = add(project, path, data)
        shape, values = page.evaluate(READ_PIXELS, pictures.url(project, image_id))
        expected = np.asarray(decoder.decode(data, size=None, white=project.white_level))
        assert np.abs(np.reshape(values, shape)[..., :3] - expected).mean() <= path.endswith(".jpg"), path


@pytest.mark.parametrize("path", FILES)
def test_the_stored_bytes_are_served_only_where_they_show_right(project, annotator, path):
    image_id, client = add(project, path, FILES[path]), factories.client_for(annotator)
    served = client.get(pictures.url(project, image_id, size=4000)).content
    assert (served == FILES[path]) == path.startswith(("plain", "lossless"))
    assert client.get(f"/api/projects/mill/images/{image_id}/original/").getvalue() == FILES[path]


def test_a_thumbnail_is_upright(project, annotator):
    url = pictures.url(project, add(project, "a.jpg", FILES["turned.jpg"]), size=80)
    assert Image.open(BytesIO(factories.client_for(annotator).get(url).content)).size == (60, 80)


def test_a_dark_frame_stays_darker_than_a_bright_one(project, annotator):
    dark, bright = add(project, "dark.png", saved(ramp(800))), add(project, "bright.png", saved(ramp(4095)))
    client = factories.client_for(annotator)
    assert project.white_level == 4095
    assert [brightest(client, pictures.url(project, pk)) for pk in (dark, bright)] == [50, 255]


def test_no_picture_is_kept_under_the_address_of_another_range(project, annotator):
    image_id, client = add(project, "a.png", saved(ramp(4095))), factories.client_for(annotator)
    before = pictures.url(project, image_id)
    assert "max-age" in client.get(before)["Cache-Control"]
    add(project, "b.png", saved(ramp(65535)))
    assert pictures.url(project, image_id) != before
    assert client.get(before)["Cache-Control"] == "no-store"
    assert brightest(client, pictures.url(project, image_id)) == 16


def test_a_fixed_range_holds_and_a_brighter_file_is_reported(project):
    white_level.fix(project=project, level=4095)
    [outcome] = add_files(project, [importing.NewFile("a.png", saved(ramp(60000)))])
    assert project.white_level == 4095
    assert "above the white level" in outcome.reason


def test_a_missing_file_is_named_and_importing_it_again_mends_it(project, annotator):
    url, client = pictures.url(project, add(project, "a.png", FILES["plain.png"])), factories.client_for(annotator)
    default_storage.delete(project.images.get().original)
    assert "missing" in client.get(url).json()["detail"]
    add(project, "a.png", FILES["plain.png"])
    assert client.get(url).content == FILES["plain.png"]
