"""A request comes back from the store exactly as it was, or is refused."""

import json
import sys
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy import FormRequest, Request
from scrapy.http import JsonRequest, XmlRpcRequest

from crawlproject.runtime.requests.serialiser import Serialiser
from tests.adoption.spiders import Base, Product, WaitingRequest


def unnamed(function):
    return lambda self, response: function(self, response)


class Decorated(Base):
    @unnamed
    def hidden(self, response):
        pass


SPIDER = Decorated()
SERIALISER = Serialiser(SPIDER)

keys = st.text(max_size=5) | st.sampled_from(["__type__", "value", "class", "download_slot"])
plain = st.none() | st.booleans() | st.integers() | st.floats() | keys | st.binary(max_size=5)
values = st.recursive(
    plain,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.lists(inner, max_size=3).map(tuple)
        | st.dictionaries(keys | st.integers() | st.tuples(st.binary(max_size=2)), inner, max_size=3)
    ),
    max_leaves=6,
)
methods = st.sampled_from([None, SPIDER.parse, SPIDER.leaf, SPIDER.hidden])
requests = st.builds(
    lambda cls, **fields: cls(**fields),
    st.sampled_from([Request, FormRequest, JsonRequest, XmlRpcRequest]),
    url=st.text(max_size=10).map("http://a.test/{}".format),
    callback=methods,
    errback=methods,
    method=st.sampled_from(["GET", "POST", "HEAD"]),
    headers=st.dictionaries(
        st.sampled_from(["Accept", "x-a"]), st.none() | st.lists(st.binary(max_size=4), max_size=2)
    ),
    body=st.binary(max_size=10),
    meta=st.dictionaries(keys.filter("download_slot".__ne__), values, max_size=3),
    cb_kwargs=st.dictionaries(keys, values, max_size=2),
    priority=st.integers(),
    dont_filter=st.booleans(),
    flags=st.lists(keys, max_size=2),
)


def described(request):
    # As text, which tells 1 from True and 1.0, and finds NaN equal to itself.
    return repr([type(request), *(getattr(request, name) for name in request.attributes)])


@given(requests)
def test_plain_data_comes_back_exactly(request):
    assert described(SERIALISER.loads(SERIALISER.dumps(request))) == described(request)


@given(values, st.sampled_from([Product(), {1}, object(), len, bytearray(), pytest.ExitCode.OK]))
def test_other_objects_are_refused_at_any_depth(value, stranger):
    with pytest.raises(ValueError, match=type(stranger).__name__):
        SERIALISER.dumps(Request("http://a.test/", cb_kwargs={"a": [value, {"b": (stranger,)}]}))


def test_what_cannot_be_rebuilt_is_refused():
    class Local(Request):
        pass

    loop = []
    loop.append(loop)
    url = "http://a.test/"
    callbacks = [lambda response: None, partial(SPIDER.leaf), Decorated().parse]
    others = [Local(url), WaitingRequest(url, wait=1), Request(url, meta={"loop": loop})]
    for request in [*(Request(url, callback) for callback in callbacks), *others]:
        with pytest.raises(ValueError):
            SERIALISER.dumps(request)


@pytest.mark.parametrize("named", [["this", "s"], ["pathlib", "Path"]])
def test_reading_imports_nothing_and_builds_only_requests(named):
    with pytest.raises(ValueError, match="request class"):
        SERIALISER.loads(json.dumps({"url": "http://a.test/", "class": named}))
    assert "this" not in sys.modules
