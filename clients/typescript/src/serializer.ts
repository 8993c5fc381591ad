import { JsonPlusSerializer } from "@langchain/langgraph-checkpoint";
export class QuickSerializer extends JsonPlusSerializer {}
