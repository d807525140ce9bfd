export {
  type CursorToolCall as NativeCall,
  HOUSEKEEPING,
  readCursorToolCall as readNativeCall,
} from "./cursor-tool-call.ts";
