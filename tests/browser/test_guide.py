"""Runs the examples of docs/guides/your-app.md in order."""

import json
import re
import shlex

from tests.support.browser import wait_for_state
from tests.support.peers import get_result_text
from tests.support.requirements import ROOT
from tests.support.waiting import wait_until

GUIDE = (ROOT / "docs/guides/your-app.md").read_text("utf-8")


def find_code_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def test_guide_examples_work_when_page_opens_before_hub(page, site, hub):
    def run_command(line):
        _, *arguments = shlex.split(line.replace("http://127.0.0.1:8000", site.origin))
        process = hub.run_cli(*arguments)
        assert process.returncode == 0, process
        return process.stdout

    script_line, allow_line, add_line, list_line = "".join(find_code_blocks("sh")).splitlines()
    command, file_name = script_line.split(" > ")
    site.add_file(f"/{file_name}", run_command(command))
    page.goto(site.add_file("/", find_code_blocks("html")[0]))
    assert f"tabrelay --port {hub.port}" in wait_for_state(page, "waiting")

    client = hub.connect_client()
    wait_for_state(page, "asking")
    run_command(allow_line)
    page.get_by_text("Paired with tabrelay").wait_for()
    assert "Added milk." in run_command(add_line)
    assert "milk" in run_command(list_line)
    assert get_result_text(client.call("addItem", {"text": "tea"})) == "Added tea."
    assert json.loads(get_result_text(client.call("listItems"))) == ["milk", "tea"]
    assert page.get_by_text("tea", exact=True).get_attribute("title") == "Added by test"

    page.add_script_tag(content=find_code_blocks("js")[0])
    prompt_params = {"name": "planDinner", "arguments": {"guests": "4"}}
    assert "for 4 from: milk" in str(
        wait_until(lambda: client.request("prompts/get", prompt_params).get("result"))
    )
    resource = wait_until(
        lambda: client.request("resources/read", {"uri": "list://item/1"}).get("result")
    )
    assert resource["contents"][0]["text"] == "tea"
