"""Talks to a gateway with the official OpenAI client, and prints what it got. The argument is the base URL."""

import json
import sys

import openai
from openai.types.chat import ChatCompletionMessageParam


def main() -> None:
    client = openai.OpenAI(base_url=sys.argv[1], api_key="sesame")
    model = client.models.list().data[0].id
    messages: list[ChatCompletionMessageParam] = [{"role": "user", "content": "How is the weather?"}]
    whole = client.chat.completions.create(model=model, messages=messages, extra_body={"variables": {"name": "Ada"}})
    chunks = client.chat.completions.create(model=model, messages=messages, stream=True)
    pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
    got = {"model": model, "whole": whole.choices[0].message.content, "streamed": "".join(pieces)}
    try:
        client.chat.completions.create(model=model, messages=messages)
    except openai.InternalServerError as error:
        got["failed"] = error.code
    try:
        list(client.chat.completions.create(model=model, messages=messages, stream=True))
    except openai.APIError as error:
        got["failed_in_stream"] = error.code
    try:
        client.with_options(api_key="wrong").chat.completions.create(model=model, messages=messages)
    except openai.AuthenticationError as error:
        got["refused"] = str(error.status_code)
    print(json.dumps(got))


if __name__ == "__main__":
    main()
