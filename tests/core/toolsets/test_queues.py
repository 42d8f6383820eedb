async def test_items_are_taken_once_in_order_and_expire(world):
    for item in ({"n": 1}, [2], "three"):
        await world.call("queue_put", item=item)
    page = (await world.call("queue_list", limit=2)).content
    assert page == '[{"n": 1}, [2]]\ndefault holds 3 items. For more, use cursor 2.'
    assert (await world.call("queue_list", cursor=2)).content.startswith('["three"]')

    assert (await world.call("queue_take")).content == '[{"n": 1}]\n2 left in default.'
    await world.restart()
    assert (await world.call("queue_take")).content == "[[2]]\n1 left in default."
    await world.skip(86_401)
    assert (await world.call("queue_take")).content == "[]\n0 left in default."


async def test_queues_are_bounded(world):
    await world.call("queue_create", name="tiny", max_items=1, ttl="1h")
    await world.call("queue_put", name="tiny", item=None)
    assert (await world.call("queue_put", name="tiny", item=2)).code == "queue_full"
    assert (await world.call("queue_put", item="é" * 9000)).code == "too_large"
    assert (await world.call("queue_put", name="../x", item=1)).code == "invalid_arguments"
    assert (await world.call("queue_create", ttl="1 year")).code == "invalid_arguments"
    assert (await world.call("queue_names")).content == "tiny: 1 of 1"
    assert (await world.call("queue_clear", name="tiny")).content == "Dropped 1 item."
