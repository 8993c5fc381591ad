from checkgate import CheckgateSaver
from harness.conformance import TESTS, assert_conformance, run_conformance


async def test_all_81_pass(gateway):
    await assert_conformance(gateway.url)


async def test_the_suite_notices_a_saver_that_loses_writes(embedded_gateway):
    class Forgetful(CheckgateSaver):
        async def aput_writes(self, *_, **__):
            pass

    counts = await run_conformance(embedded_gateway.url, saver=Forgetful)
    assert counts.failed > 0
    assert counts.passed + counts.failed == TESTS
