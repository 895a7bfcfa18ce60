// With telemetry off, promptfoo still reports that it is off. Refuse every connection.
globalThis.fetch = async () => { throw new Error("offline"); };
require("net").Socket.prototype.connect = () => { throw new Error("offline"); };
