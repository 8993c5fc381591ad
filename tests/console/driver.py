"""The console as a user finds things in it, and the writes that give it something to show."""

from urllib.parse import quote, urlencode


class Console:
    def __init__(self, page, gateway, namespace):
        self.page = page
        self.gateway = gateway
        self.namespace = namespace
        self.base = f"/v1/namespaces/{namespace}"
        self.requested = []
        page.on("request", lambda request: self.requested.append(request.url))

        self.search = page.get_by_role("searchbox")
        self.threads = page.get_by_role("complementary").get_by_role("link")
        self.thread_names = self.threads.locator(".name")
        self.history = page.get_by_role("listbox")
        self.rows = page.get_by_role("option")
        self.steps = self.rows.locator(".name")
        self.selected = page.get_by_role("option", selected=True)
        self.panel = page.get_by_role("tabpanel")
        self.messages = self.panel.get_by_role("article")
        self.connection = page.get_by_role("status")

    def visit(self, page="threads", **query):
        self.page.goto(f"{self.gateway.url}/console#/{page}?{urlencode({'namespace': self.namespace, **query})}")

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def view(self, name):
        self.page.get_by_role("tab", name=name).click()

    def path(self, thread):
        return f"{self.base}/threads/{quote(thread, safe='')}"

    def post(self, thread, values, **fields):
        response = self.gateway.http.post(f"{self.path(thread)}/checkpoints", json={"values": values, **fields})
        return response.raise_for_status().json()["id"]

    def configure(self, **settings):
        self.gateway.configure(self.namespace, **settings)
