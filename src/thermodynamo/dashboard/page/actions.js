// What each control does. Each returns a sentence that says what came of it.

import { post, RequestError, updateTable } from "./server.js";
import { counted, duration } from "./text.js";

const steer = (verb, { table, index }) => post(["tables", table.name, "indexes", index, verb]);

export const ACTIONS = {
  async pause(target) {
    await steer("pause", target);
    return `Paused ${target.index}.`;
  },

  async resume(target) {
    await steer("resume", target);
    return `Resumed ${target.index}.`;
  },

  async drain(target) {
    const { applied } = await steer("drain", target);
    return `Applied ${counted(applied, "entry", "entries")} to ${target.index}.`;
  },

  async advance({ control }) {
    const seconds = Number(control.value);
    await post(["clock", "advance"], { seconds });
    return `Advanced the clock by ${duration(seconds)}.`;
  },

  async capacity({ control: form, table, index }) {
    const [read, write] = ["read", "write"].map((name) => form.elements[name].valueAsNumber || undefined);
    if (!read && !write) throw new RequestError("Type the write units, the read units or both.");
    const change = capacityChange(index ? table.indexes[index] : table, read, write);
    await updateTable({
      TableName: table.name,
      ...(index ? { GlobalSecondaryIndexUpdates: [{ Update: { IndexName: index, ...change } }] } : change),
    });
    form.reset();
    return `Changed the capacity of ${index ?? table.name}.`;
  },

  refresh: async () => null,
};

function capacityChange(state, read, write) {
  if (state.billing_mode !== "PROVISIONED") {
    return { WarmThroughput: { ReadUnitsPerSecond: read, WriteUnitsPerSecond: write } };
  }
  return {
    ProvisionedThroughput: {
      ReadCapacityUnits: read ?? state.read.capacity,
      WriteCapacityUnits: write ?? state.write.capacity,
    },
  };
}
