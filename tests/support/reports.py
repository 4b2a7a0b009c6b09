"""Reports that are cheap to write, and the data that is packed in them."""

import base64
import gzip
import json
import re
from unittest import mock

from helpers import context_of

from taskmill.datasets.report import drawing
from taskmill.warehouse.store import Store


def written_beside_a_writer(workspace, path=None, **options):
    """So the gate does not run."""
    with Store(context_of(workspace).layout).writing():
        return workspace.report(path, **options)


def words_of(workspace):
    """The page, without the time that the gate and drawing its charts would take."""
    with mock.patch.object(drawing, "svg", return_value=""):
        return written_beside_a_writer(workspace).read_text()


def unpacked(page, kind=""):
    """The JSON of each block whose attributes begin like this."""
    found = re.findall(rf'<script type="application/gzip" {kind}[^>]*>([^<]*)</script>', page)
    return [json.loads(gzip.decompress(base64.b64decode(text))) for text in found]
