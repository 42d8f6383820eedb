"""`sayso setup`."""

import asyncio
import logging
import os
import sys
import textwrap
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import typer

from bot.app import App, explained, make_home
from bot.cli.commands import import_
from bot.health import lease, logs
from bot.importing import homes
from bot.platform import Answers, Platform
from bot.platforms import MODULES, PLATFORMS
from core.chat import names, people
from core.chat.address import Address
from core.chat.ids import id_list
from core.chat.people import Person
from core.errors import UserError
from core.files import envfile
from core.gate import routes
from core.models import available, client, prices, providers
from core.models.providers import MODEL, MODEL_NAME, PROVIDERS, Provider
from core.models.spend.caps import DAILY_USD
from core.runtime import Runtime
from core.secrets import is_secret_name
from core.settings import HOME, TIMEZONE, Setting, Settings, parse_list
from core.store.db import Tx
from core.text import count, did_you_mean
from core.times import system_zone
from core.types.messages import ModelError

CLEAR, LIST, OTHER = "-", "?", "other"
Check = Callable[[Runtime], Awaitable[str]]


def command() -> None:
    """Connect a model, Telegram and Slack. Each key is checked, then saved."""
    if MODEL.name not in envfile.load().values:
        _offer_import()
    setup = Setup(envfile.load())
    print(f"Each answer is saved in {setup.file}, which only you can read.")
    print(f"Enter keeps what is in brackets, or skips. {CLEAR} removes a value.")
    setup.step("Time zone", lambda: setup.ask(TIMEZONE, "Time zone", system_zone()))
    setup.step("Model", setup.model, _check_model)
    for platform in PLATFORMS.values():
        interview = partial(platform.interview, partial(setup.ask_for, platform))
        setup.step(platform.title, interview, platform.check, platform.intro)
    connected = [platform for platform in PLATFORMS.values() if setup.value(platform.main_token)]
    if connected:
        setup.step("Owners", setup.owners)
    if any(platform.for_approvals for platform in connected) or setup.value(routes.CHATS):
        setup.step("Approvals", setup.approval_chats)
    setup.offer_free_edits()
    # A script with answers for only the questions above ends here, and the cap stays as it is.
    with suppress(typer.Abort):
        setup.step("Spending", setup.daily_cap)
        if setup.shared_chats(setup.value(routes.CHATS)):
            setup.step("Routes", setup.offer_routes)
    running = lease.bot_process(setup.home)
    print("\nDone." + (" Restart the bot to use the new settings." if running else ""))


class Setup:
    """The guided set-up. It needs no App, so that it can mend settings that prevent one."""

    def __init__(self, settings: Settings) -> None:
        self.home = settings[HOME]
        self.file = self.home / envfile.NAME
        self._values = settings.values
        self._secrets = settings.secrets
        logs.start(settings.secrets, logging.ERROR)
        make_home(self.home)

    def value(self, setting: Setting[Any]) -> str:
        return self._values.get(setting.name, "")

    def step(
        self,
        heading: str,
        questions: Callable[[], Answers],
        check: Check | None = None,
        intro: Callable[[], str] | None = None,
    ) -> None:
        """Ask until the answers work, or are skipped, or are kept in spite of the check."""
        typer.secho(f"\n{heading}", bold=True)
        if intro:
            print(intro())
        while True:
            answers: Answers = {}
            try:
                answers = questions()
                if check and any(answers.values()):
                    print(f"✓ Connected: {self._with_runtime(check, answers)}")
            except UserError as error:
                print(f"✗ {self._secrets.mask(str(error))}")
                if typer.confirm("Try again?", default=True):
                    continue
                if not (answers and typer.confirm("Save it anyway?", default=False)):
                    return
            self._save(answers)
            return

    def ask(
        self,
        setting: Setting[Any],
        question: str,
        proposed: str = "",
        keep: bool = True,
        of_ids: bool = False,
    ) -> Answers:
        present = (self.value(setting) if keep else "") or proposed
        secret = is_secret_name(setting.name)
        shown = f" [{'the saved one' if secret else present}]" if present else ""
        while True:
            answer = _prompt(f"{question}{shown}", hidden=secret) or present
            answers = {setting.name: "" if answer == CLEAR else answer}
            if secret:
                self._secrets.add(answer)
            try:
                if of_ids and any(map(names.is_name, id_list(answer))):
                    answers[setting.name] = self._with_runtime(partial(_ids_of, answer), {})
                Settings(answers)[setting]
            except UserError as error:
                print(f"✗ {error}")
            else:
                return answers

    def ask_for(self, platform: Platform, setting: Setting[Any], question: str) -> Answers:
        """Ask for a platform's setting. Raises UserError for a main token that will never work."""
        answers = self.ask(setting, question)
        if platform.check_main and setting is platform.main_token and any(answers.values()):
            self._with_runtime(platform.check_main, answers)
        return answers

    def model(self) -> Answers:
        kind, _, name = self.value(MODEL).partition(":")
        if not (provider := _choose_provider(kind := kind.strip().lower())):
            return {MODEL.name: ""}
        example = provider.example.partition(":")[2]
        name = name.strip() if provider.name == kind else example
        print(f"Type {LIST} to choose from the models that your key can use.")
        while not MODEL_NAME.fullmatch(typed := _prompt(f"Model name [{name}]") or name):
            print(f"✗ A model's name has no spaces. Example: {example}")
        answers = {MODEL.name: f"{provider.name}:{typed.removeprefix(f'{provider.name}:')}"}
        provider, moved = providers.keeping_keys_apart(Settings(self._values), provider)
        if provider.other_urls:
            print(f"A key works in one region. Other addresses: {', '.join(provider.other_urls)}")
        if not provider.needs_key or provider.other_urls or provider.path:
            proposed = provider.url.default or ("" if provider.needs_key else provider.url.example)
            answers |= self.ask(provider.url, "The server's address", proposed)
        optional = "" if provider.needs_key else ", if the server wants one"
        key = self.ask(
            provider.key, f"{provider.key.name}{optional}", keep=provider.key.name not in moved
        )
        answers = moved | answers | key
        return answers | {MODEL.name: self._choose_model(answers, example)}

    def _choose_model(self, answers: Answers, example: str) -> str:
        """Show the models that the key can use, and ask for one if no name was typed."""
        kind, _, name = answers[MODEL.name].partition(":")
        found: list[available.Offer] = []

        async def listed(rt: Runtime, words: str) -> str:
            model = providers.resolve(rt.settings, answers[MODEL.name])
            if not found:
                found.extend(await available.offers(rt, model))
            fit = available.matching(found, words)
            lines = [f"{count(len(fit), 'chat model')}, with prices for a million tokens:"]
            for offer in fit[: available.SHOWN]:
                price = await available.show_price(rt, offer)
                lines.append(f"  [{found.index(offer) + 1}] {offer.model.name}: {price}")
            if name != LIST and (warning := available.if_unlisted(found, model)):
                lines.append(f"! {warning}")
            return "\n".join(lines)

        try:
            print(self._with_runtime(partial(listed, words=""), answers))
        except (UserError, ModelError) as error:
            print(f"! The models cannot be listed. {self._secrets.mask(str(error))}")
        by_answer = {
            key: o.model.name for n, o in enumerate(found, 1) for key in (str(n), o.model.name)
        }
        default = found[0].model.name if found else example
        while name == LIST:
            typed = _prompt(f"A number, a name or words to search for [{default}]") or default
            if typed not in by_answer and available.matching(found, typed):
                print(self._with_runtime(partial(listed, words=typed), answers))
            elif MODEL_NAME.fullmatch(typed) and (typed in by_answer or not typed.isdecimal()):
                return f"{kind}:{by_answer.get(typed, typed)}"
            else:
                print("✗ No model matches that.")
        return f"{kind}:{name}"

    def owners(self) -> Answers:
        print(f"Owners approve and configure. Give their ids, such as {people.OWNERS.example}.")
        print("An @name in Slack works too.")
        print("Or skip this: the bot prints a code at start, and whoever sends it is the owner.")
        return self.ask(people.OWNERS, "Owners", of_ids=True)

    def approval_chats(self) -> Answers:
        owners = Settings(self._values)[people.OWNERS]
        homes = {owner: PLATFORMS[owner.partition(":")[0]] for owner in owners}
        direct = next((owner for owner in owners if homes[owner].for_approvals), "")
        print("Cards go to the chat that asked, and also to the chats that you name here.")
        print("Give their ids, or for Slack a #channel or an @name.")
        print("Everyone in such a chat sees the previews: commands, file contents and emails.")
        if direct:
            print(f"{direct} is your direct chat in {homes[direct].title}, which only you can see.")
        answers = self.ask(routes.CHATS, "Approval chats", direct, of_ids=True)
        for chat in self.shared_chats(answers[routes.CHATS.name]):
            print(f"! {chat} is shared, and gets the cards of your direct chat too.")
            print("  The last step offers a route in its place, which keeps those private.")
        return answers

    def shared_chats(self, listed: str) -> list[Address]:
        return list(filter(routes.is_shared, Settings({routes.CHATS.name: listed})[routes.CHATS]))

    def offer_routes(self) -> Answers:
        """Offer a route in place of each approval chat that is shared."""
        print("A route sends a chat only the cards that were asked in groups and channels.")
        print("/approvals route in a chat changes it later.")
        kept = list(Settings(self._values)[routes.CHATS])
        for chat in self.shared_chats(self.value(routes.CHATS)):
            while typer.confirm(f"Use a route for {chat}, in place of every card?", default=False):
                patterns = parse_list(_prompt("For which tools, such as bash or @host? [*]") or "*")
                try:
                    print(asyncio.run(_add_routes(Settings(self._values), patterns, chat)))
                except UserError as error:
                    print(f"✗ {self._secrets.mask(str(error))}")
                else:
                    kept.remove(chat)
                    self._save({routes.CHATS.name: ",".join(map(str, kept))})
                    break
        return {}

    def daily_cap(self) -> Answers:
        print("The model pauses for the day at this cost. /budget in a chat changes it later.")
        print("A cap on tokens holds too, which /budget also shows and changes.")
        default = "" if self.value(DAILY_USD) else f" (Enter keeps ${DAILY_USD.default})"
        answers = self.ask(DAILY_USD, f"What may a day cost, in dollars?{default}")
        if not Settings(answers)[DAILY_USD]:
            print("! At $0, only a free model can answer. For no cap, the answer is `off`.")
        return answers

    def offer_free_edits(self) -> None:
        typer.secho("\nEdits", bold=True)
        print(f"Each change to a file in {self.home / 'workspace'} asks first.")
        print("/undo takes such changes back, so you may prefer not to be asked.")
        if typer.confirm("Let changes in the workspace pass without a card?", default=False):
            print(self._with_runtime(_allow_edits, {}))

    def _with_runtime(self, work: Check, answers: Answers) -> str:
        async def run() -> str:
            rt = Runtime(Settings(self._values | answers))
            try:
                return await work(rt)
            finally:
                await rt.close()

        return asyncio.run(run())

    def _save(self, answers: Answers) -> None:
        changes = {n: value for n, value in answers.items() if value != self._values.get(n, "")}
        if not changes:
            return
        envfile.save(self.file, changes)
        self._values = self._values | changes
        in_force = envfile.load().values
        for name, value in changes.items():
            if in_force.get(name, "") != value:
                where = "the environment" if os.environ.get(name) else Path(envfile.NAME).absolute()
                print(f"! {name} is also set in {where}, which comes first. Remove it there.")


def _prompt(question: str, hidden: bool = False) -> str:
    hidden = hidden and sys.stdin.isatty()
    question += " (typing is hidden)" if hidden else ""
    answer: str = typer.prompt(question, default="", show_default=False, hide_input=hidden)
    return answer.strip().strip("\"'")


def _choose_provider(present: str) -> Provider | None:
    names = [*PROVIDERS, OTHER]
    print(
        textwrap.fill(
            " ".join(f"[{n}]_{name}" for n, name in enumerate(names, 1)), 80, break_on_hyphens=False
        ).replace("_", " ")
    )
    options = {str(n): name for n, name in enumerate(names, 1)}
    while True:
        answer = _prompt(f"Provider [{present}]" if present else "Provider").lower() or present
        if answer in ("", CLEAR):
            return None
        own = (answer := options.get(answer, answer)) in (OTHER, present)
        if answer == OTHER:
            answer = _prompt("A short name for it, such as office").lower()
        if answer in PROVIDERS or (own and providers.NAME.fullmatch(answer)):
            return PROVIDERS.get(answer) or providers.custom(answer)
        print(f"✗ {answer[:40]!r} is not in the list.{did_you_mean(answer, names)}")
        print(f"For a server with a name of your own, type {OTHER} first.")


def _offer_import() -> None:
    """Offer to move in from another bot. A script is only told, so that its answers still fit."""
    for name, folder in homes.present().items():
        print(f"{homes.READERS[name].TITLE} is in {folder}. `sayso import {name}` brings it over.")
        if sys.stdin.isatty() and typer.confirm("See what it would bring?", default=True):
            try:
                import_.command(name)
            except UserError as error:
                print(f"✗ {error}")
            print()


async def _check_model(rt: Runtime) -> str:
    try:
        await client.check(rt, rt.settings[MODEL])
    except ModelError as error:
        raise UserError(str(error)) from None
    model = client.choose(rt, None)
    caution = await prices.caution(rt, str(model), model.url)
    return rt.settings[MODEL] + (caution and f"\n! {caution}")


async def _ids_of(answer: str, rt: Runtime) -> str:
    """Put ids in place of the names in a list, and show what each was taken for."""
    for module in MODULES:
        module.install(rt)
    known, typed, found = rt.shared(names.Names), id_list(answer), []
    await known.look_up(typed, people.LOCAL)
    with explained(rt.home):
        await rt.open()
        for each in typed:
            found.append(await rt.store.run(known.id_of, each, people.LOCAL))
            if names.is_name(each):
                print(f"✓ {each} is {await rt.store.run(names.label, found[-1])}")
    return ",".join(found)


async def _add_routes(settings: Settings, patterns: tuple[str, ...], chat: Address) -> str:
    from core.operations.routes import add, describe

    def store(tx: Tx, rt: Runtime) -> str:
        owner, here = people.find(tx, settings, people.LOCAL), Address.parse(people.LOCAL)
        added = [add(tx, rt, owner, here, pattern, str(chat)) for pattern in patterns or ["*"]]
        return "\n".join(f"✓ {describe(tx, route)}" for route in added)

    async with App(settings).opened() as rt:  # Only a whole App knows every tool.
        return await rt.store.run(store, rt)


async def _allow_edits(rt: Runtime) -> str:
    from core.operations import grants

    # Not looked up, since the settings that name the owners may be the ones that need mending.
    owner = Person(people.LOCAL, people.LOCAL, "owner", frozenset({people.LOCAL}))
    with explained(rt.home):
        await rt.open()
        await rt.store.run(grants.allow_workspace_edits, rt, owner)
    return "✓ Allowed for the owners' chats. /grants takes it back."
