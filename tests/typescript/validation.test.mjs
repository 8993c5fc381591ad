import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { fresh } from "./gateway.mjs";

const initializer = { checkpointerName: "checkgate", createCheckpointer: () => fresh().saver };
validate(initializer);
deltaChannelHistoryTests(initializer);
