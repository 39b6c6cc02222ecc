//! A rig model, on a transport of the application's, as an agent's model.

use axum::body::Bytes;
use rig_core::http_client::{
    HttpClientExt, LazyBody, MultipartForm, Request, Response, Result, StreamingResponse,
};
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};
use toolwright::{ReActAgent, Registry, ToolContext};

use crate::streams::STOCK;

/// Asks for the stock of tea, and then says what it was told.
#[derive(Clone)]
struct Parrot;

impl HttpClientExt for Parrot {
    fn send<T, U>(
        &self,
        request: Request<T>,
    ) -> impl Future<Output = Result<Response<LazyBody<U>>>> + Send + 'static
    where
        T: Into<Bytes> + Send,
        U: From<Bytes> + Send + 'static,
    {
        let body: Value = serde_json::from_slice(&request.into_body().into()).unwrap();
        let call = json!({"id": "c", "type": "function", "function": {"name": "stock", "arguments": r#"{"article":"tea"}"#}});
        let choice = match body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .find(|message| message["tool_call_id"] == "c")
        {
            Some(result) => {
                json!({"message": {"role": "assistant", "content": result["content"]}, "finish_reason": "stop"})
            }
            None => {
                json!({"message": {"role": "assistant", "tool_calls": [call]}, "finish_reason": "tool_calls"})
            }
        };
        let reply = Bytes::from(json!({"id": "r", "model": "m", "choices": [choice]}).to_string());
        std::future::ready(Ok(Response::new(
            Box::pin(async { Ok(reply.into()) }) as LazyBody<U>
        )))
    }

    fn send_multipart<U: From<Bytes> + Send + 'static>(
        &self,
        _: Request<MultipartForm>,
    ) -> impl Future<Output = Result<Response<LazyBody<U>>>> + Send + 'static {
        std::future::ready(Err(rig_core::http_client::Error::StreamEnded))
    }

    async fn send_streaming<T: Into<Bytes> + Send>(
        &self,
        _: Request<T>,
    ) -> Result<StreamingResponse> {
        Err(rig_core::http_client::Error::StreamEnded)
    }
}

#[tokio::test]
async fn an_agent_calls_a_tool_through_it() {
    let model = OpenAIConfig::new("key").connect(Parrot).chat("m");
    let run = ReActAgent::new_in(model, &Registry::new())
        .tools(STOCK)
        .run("Tea?", &ToolContext::new())
        .await;
    assert_eq!(run.unwrap().answer, "3 tea");
}
