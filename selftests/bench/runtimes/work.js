// SPDX-License-Identifier: GPL-2.0
// For each line of input, do fixed work and print how many nanoseconds it took.
'use strict';

const fs = require('fs');

function fibonacci(n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function descend(depth) {
    return depth === 0 ? fibonacci(18) : descend(depth - 1) + 1;
}

while (fs.readSync(0, Buffer.alloc(1))) {
    const start = process.hrtime.bigint();
    for (let i = 0; i < 400; i++)
        descend(40);
    fs.writeSync(1, `${process.hrtime.bigint() - start}\n`);
}
