from relay.storage.history.redaction import Redactor
from relay.util.secrets import MASK

SECRET = "hunter2Hunter2hunter2Hunter2hunter2"


def test_redactor_dictionary_word_is_removed_only_from_same_call():
    redactor = Redactor()
    _, secrets = redactor.mask_arguments("move", {"token": "text", "password": SECRET})
    result = {"content": [{"type": "text", "text": f"text {SECRET}"}]}
    assert redactor.remove_secrets(result, secrets)["content"] == [
        {"type": "text", "text": f"{MASK} {MASK}"}
    ]
    assert redactor.remove_secrets(result)["content"][0]["text"] == f"text {MASK}"
