import json

import pytest

from core.models import providers
from core.models.failures import classify
from core.settings import Settings
from tests.core.models.rig import KEYS

MODEL = providers.resolve(Settings(KEYS), "openai:gpt-5")


@pytest.mark.parametrize(
    ("status", "error", "kind", "retry"),
    [
        (401, {"message": "Incorrect API key provided: sk-ab***yz"}, "auth", False),
        (400, {"message": "API key not valid. Please pass a valid API key."}, "auth", False),
        (403, {"message": "Country not supported"}, "auth", False),
        (402, {"message": "Payment required"}, "credit", False),
        (429, {"code": "insufficient_quota"}, "credit", False),
        (429, {"details": {"error_code": "enforced_spend_limit_reached"}}, "credit", False),
        (400, {"message": "Your credit balance is too low"}, "credit", False),
        (429, {"message": "You exceeded your current quota, check billing"}, "rate_limit", True),
        (429, {"message": "Request too large for gpt-5 on tokens per min"}, "overflow", False),
        (400, {"code": "context_length_exceeded"}, "overflow", False),
        (400, {"message": "prompt is too long: 210000 tokens > 200000"}, "overflow", False),
        (400, {"type": "exceed_context_size_error"}, "overflow", False),
        (400, {"message": "The input exceeds the maximum number of tokens"}, "overflow", False),
        (400, {"message": "This model's maximum context length is 8192"}, "overflow", False),
        (413, {}, "overflow", False),
        (400, {"message": "No such thing as an image here"}, "refused", False),
        (404, {"message": "The model does not exist"}, "refused", False),
        *((status, {}, "outage", True) for status in (408, 409, 500, 503, 529)),
    ],
)
def test_errors_get_their_kind(status, error, kind, retry):
    for body in ({"error": error}, [{"error": error}]):
        failure = classify(MODEL, status, json.dumps(body), images=False)
        assert (failure.kind, failure.retry) == (kind, retry)
        assert "sk-ab" not in str(failure)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, "messages.0.content.0.image.source.base64: image exceeds 5 MB maximum", "image"),
        (413, '{"error": {"type": "request_too_large"}}', "image"),
        (500, "image input is not supported - hint: you may need to provide the mmproj", "image"),
        (404, "No endpoints found that support image input", "image"),
        (400, "prompt is too long", "overflow"),
        (502, '<html><img src="/images/sad.png">Bad gateway</html>', "outage"),
        (503, "The service is provisioning", "outage"),
        (404, "The model llama3.2-vision was not found", "refused"),
    ],
)
def test_an_image_is_blamed_only_when_it_is_at_fault(status, body, kind):
    assert classify(MODEL, status, body, images=True).kind == kind


def test_the_wait_is_read_from_the_header_or_the_body():
    google = json.dumps({"error": {"details": [{"retryDelay": "17s"}]}})
    assert classify(MODEL, 429, google, images=False).wait == 17
    assert classify(MODEL, 429, "", images=False, retry_after="2.5").wait == 2.5
    assert classify(MODEL, 429, "", images=False, retry_after="soon").wait is None
