"""Takes docs/console.png from a real gateway, filled by real LangGraph runs."""

from playwright.sync_api import expect

from console import agent
from console.driver import Console
from harness import ROOT, Gateway, Postgres, Redis
from harness.browser import chromium


def fill(gateway):
    for number in (4790, 4795, 4802, 4803, 4807, 4811, 4814, 4816, 4819):
        chat = agent.Chat(gateway, "support", f"ticket-{number}")
        chat.say(agent.WHERE)
        if number % 3:
            chat.say(agent.WAIT if number % 5 else agent.REFUND)
    agent.Chat(gateway, "support", "ticket-4821").reach_approval()


def main():
    with (
        Postgres() as postgres,
        Redis() as redis,
        Gateway(database=postgres.create_database(), redis=redis.url) as gateway,
        chromium() as browser,
    ):
        fill(gateway)
        page = browser.new_page(viewport={"width": 1360, "height": 800}, device_scale_factor=1.5)
        console = Console(page, gateway, "support")
        console.visit(thread="ticket-4821")
        expect(console.panel).to_contain_text("Waiting for an answer")
        expect(console.threads).to_have_count(10)
        expect(console.rows.locator("circle:not(.durable)")).to_have_count(0)
        page.screenshot(path=ROOT / "docs/console.png")


if __name__ == "__main__":
    main()
