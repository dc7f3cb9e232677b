import asyncio

from voice.tools.execution import IdempotentExecutor, TurnTracker


async def test_wait_until_idle_blocks_during_turn():
    turn_tracker = TurnTracker()
    turn_tracker.begin()
    waiting = asyncio.create_task(turn_tracker.wait_until_idle())
    await asyncio.sleep(0.01)
    turn_tracker.end()
    turn_tracker.begin()
    await asyncio.sleep(0.01)
    assert not waiting.done()
    turn_tracker.end()
    await waiting


async def test_speech_during_hold_restarts_hold(monkeypatch):
    loop = asyncio.get_running_loop()
    start_s = loop.time()

    async def advance_to(seconds):
        monkeypatch.setattr(loop, "time", lambda: start_s + seconds)
        for _ in range(10):
            await asyncio.sleep(0)

    turn_tracker = TurnTracker()
    turn_tracker.begin()
    waiting = asyncio.create_task(turn_tracker.wait_until_idle(1.0))
    await advance_to(0)
    turn_tracker.end()
    await advance_to(0.5)
    turn_tracker.begin()
    await advance_to(2)
    turn_tracker.end()
    await advance_to(2.9)
    assert not waiting.done()
    await advance_to(3.1)
    assert waiting.done()


async def test_executor_reuses_first_run_after_waiter_is_cancelled():
    executor, runs, finish = IdempotentExecutor(), [], asyncio.Event()

    async def action():
        runs.append(1)
        await finish.wait()
        return len(runs)

    first = asyncio.create_task(executor.run("key", action))
    await asyncio.sleep(0.01)
    first.cancel()
    finish.set()
    assert [await executor.run("key", action), await executor.run("key", action)] == [1, 1]
    assert await executor.run("other", action) == 2
