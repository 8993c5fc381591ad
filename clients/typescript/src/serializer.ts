import { JsonPlusSerializer } from "@langchain/langgraph-checkpoint";

const utf8 = new TextDecoder();

/** LangGraph's format. Its reader awaits every node of a value, which is wasted on one with nothing to revive. */
export class QuickSerializer extends JsonPlusSerializer {
  override async loadsTyped(type: string, data: Uint8Array | string): Promise<unknown> {
    if (type !== "json") return super.loadsTyped(type, data);
    const text = typeof data === "string" ? data : utf8.decode(data);
    // Every object that LangGraph revives has this key.
    return text.includes('"lc"') ? super.loadsTyped(type, text) : JSON.parse(text);
  }
}
