//! The `toolwright` command, run as a process.

mod call;
mod environment;
mod files;
mod limits;
mod list;
mod mistakes;
mod schema;
mod schema_sizes;
mod signals;
mod validate;

use toolwright_tests::folder::Folder;

const TOOLS: &str = "\
tools:
  - type: http
    name: get_weather
    description: 查询城市天气
    tags: [weather]
    url: ${API:-http://127.0.0.1:9}/weather/{city}
  - type: http
    name: echo
    description: |
      Sends its
      arguments.

      All of them.
    url: ${API:-http://127.0.0.1:9}/echo
    method: POST
    params:
      text: { type: string, required: false }
      count: { type: integer, default: 1 }
      ids: { type: array, items: integer, required: false }
      loud: { type: boolean, required: false }
      any: { type: any, required: false }
      tenant: { from: baggage.tenant, required: false }
  - type: native
    name: report
    description: Formats a report
    module: myapp.formatters
    function: weather_report
";

fn project() -> Folder {
    Folder::with(&[("tools.yaml", TOOLS)])
}
